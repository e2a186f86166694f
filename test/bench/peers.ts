// confighash beside the real Reloader and Wave. Each has a control plane to itself, in turn.
import { isDeepStrictEqual } from 'node:util';
import { Unavailable } from '../../dev/cluster/binaries.js';
import { findNeighbour } from '../../dev/interop/neighbours.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { sleep } from '../../src/support/time.js';
import { PEERS, WAVE_LABEL } from '../support/peers.js';
import { consumerOf, median, memoryOf, range, sourceOf, Stage, timed, times } from './stage.js';

const ARGS = ['--settle=0s', '--flap-limit=0'];

async function measure(stage, tool) {
  const { client } = stage.plane;
  const { annotations } = PEERS[tool] ?? {};
  const daemon = stage.replica?.daemon ?? (await PEERS[tool].start(stage.plane));
  const open = async (sources, apps, server = tool === 'wave' ? WAVE_LABEL : tool) => {
    const scene = await stage.scene(server);
    await stage.create(
      scene,
      sources.map((id) => sourceOf(id)),
    );
    const own = server === 'nobody' ? undefined : annotations;
    await stage.create(
      scene,
      apps.map(([name, ids]) => consumerOf(name, ids, own)),
    );
    return scene;
  };
  const populate = (count) => {
    const apps = range(count).map((index) => [
      `app-${index}`,
      [`configmap/app-${index}`, `secret/app-${index}`],
    ]);
    return open(
      apps.flatMap(([, ids]) => ids),
      apps,
    );
  };

  /** Changes `secret/shared`, and returns the time until every workload there has a new pod template. */
  async function rotate(scene) {
    const path = resourcePath('apps/v1', 'deployments', scene.namespace);
    const { metadata, items } = await client.list(path);
    const old = new Map(items.map((each) => [each.metadata.name, each.spec.template]));
    const query = { resourceVersion: metadata.resourceVersion };
    const events = await client.openWatch(path, { query, timeoutMs: 300_000 });
    return timed(async () => {
      await scene.put(sourceOf('secret/shared', performance.now()));
      for await (const { object } of events) {
        const { name } = object.metadata;
        if (!isDeepStrictEqual(object.spec.template, old.get(name))) old.delete(name);
        if (old.size === 0) return;
      }
      throw new Error(`${tool} did not restart every reader`);
    });
  }
  /** The median of some rotations, after a third as many to warm up. Reloader allows itself five requests in a second. */
  async function rotations(readers, count, pauseMs) {
    const apps = range(readers).map((index) => [`app-${index}`, ['secret/shared']]);
    const [scene, samples] = [await open(['secret/shared'], apps), []];
    while (samples.length < count) samples.push(await sleep(pauseMs).then(() => rotate(scene)));
    return median(samples.slice(count / 4));
  }

  await populate(20);
  await sleep(2000);
  const small = memoryOf(daemon);
  const one = await rotations(1, 40, tool === 'reloader' ? 1000 : 200);
  const hundred = await rotations(100, tool === 'reloader' ? 1 : 8, 2000);
  const ids = ['configmap/a', 'configmap/b', 'secret/c'];
  const pair = [await open(ids, [['web', ids]], 'nobody'), await open(ids, [['web', ids]])];
  const [plain, deploy] = await stage.interleave(pair, 'web', 200);
  const scenes = [];
  while (scenes.length < 8) scenes.push(await populate(250));
  await sleep(3000);
  const large = memoryOf(daemon);
  await stage.addBallast(scenes, 200);
  await sleep(3000);
  return { small, large, ballast: memoryOf(daemon), one, hundred, deploy: deploy / plain };
}

export async function benchPeers() {
  try {
    Object.keys(PEERS).forEach(findNeighbour);
  } catch (error) {
    if (error instanceof Unavailable) return [];
    throw error;
  }
  const results = {};
  for (const tool of ['confighash', ...Object.keys(PEERS)])
    results[tool] = await Stage.run(tool === 'confighash' ? ARGS : undefined, (stage) =>
      measure(stage, tool),
    );
  const { confighash, reloader, wave } = results;
  const row = (what, field, format, bar?) => {
    const all = [confighash, reloader, wave].map((each) => format(each[field]));
    const ratio = confighash[field] / wave[field];
    const result = `${times(ratio)} Wave's (${all[0]}; Reloader ${all[1]}; Wave ${all[2]})`;
    return { measure: what, result, bar: bar ? `${bar}x` : '', met: !bar || ratio <= bar };
  };
  const [ms, megabytes] = [(value) => `${value.toFixed(0)} ms`, (value) => `${value} MB`];
  return [
    row('From a change to the new template', 'one', ms, 1.25),
    row('Until 100 readers have it', 'hundred', ms, 1.25),
    row('A deploy, over one with no tool', 'deploy', times),
    row('Peak memory, 20 workloads', 'small', megabytes),
    row('2,000 more', 'large', megabytes, 1),
    row('And 200 MB of unused Secrets', 'ballast', megabytes),
  ];
}
