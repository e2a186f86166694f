import pMap from 'p-map';
import { resourcePath } from '../../src/kube/client/paths.js';
import { sleep } from '../../src/support/time.js';
import { stampOf } from '../support/objects.js';
import { consumerOf, median, range, seconds, sourceOf, Stage, timed, times } from './stage.js';

const CONSUMERS = 1000;

export const benchFanOut = () =>
  Stage.run(['--settle=0s', '--flap-limit=0'], async (stage) => {
    const { client } = stage.plane;
    const apps = range(CONSUMERS).map((index) => consumerOf(`app-${index}`, ['secret/shared']));
    const [idle, ours] = [await stage.scene('idle'), await stage.scene()];
    await stage.startBaseline('idle');
    for (const scene of [idle, ours]) {
      await scene.put(sourceOf('secret/shared'));
      await stage.create(scene, apps);
    }

    const bystander = await stage.scene();
    await bystander.put(sourceOf('secret/web'), consumerOf('web', ['secret/web']));

    const loop = (parallel, value) =>
      timed(() =>
        pMap(
          apps,
          (app) =>
            idle.patch(app, { spec: { template: { metadata: { annotations: { value } } } } }),
          { concurrency: parallel },
        ),
      );
    const rotate = async (salt) => {
      const path = resourcePath('apps/v1', 'deployments', ours.namespace);
      const { metadata, items } = await client.list(path, { query: { limit: 1 } });
      const options = { query: { resourceVersion: metadata.resourceVersion }, timeoutMs: 300_000 };
      const stamped = new Set();
      return timed(async () => {
        await ours.put(sourceOf('secret/shared', salt));
        for await (const { type, object } of client.watch(path, options)) {
          if (type === 'MODIFIED' && stampOf(object) !== stampOf(items[0]))
            stamped.add(object.metadata.name);
          if (stamped.size === CONSUMERS) return;
        }
        throw new Error('the watch ended before every consumer was stamped');
      });
    };

    const rounds = [];
    for (const round of range(3)) {
      rounds.push([await loop(1, `a${round}`), await loop(16, `b${round}`), await rotate(round)]);
      // The Events of that round are still being sent.
      await sleep(8000);
    }
    const rollBeside = async (salt) => {
      const beside = sleep(1000).then(() => stage.timeRoll(bystander, 'web'));
      return (await Promise.all([beside, rotate(salt)]))[0];
    };
    const beside = Math.max(await rollBeside('a'), await rollBeside('b'), await rollBeside('c'));
    const [serial, parallel, rolled] = range(3).map((column) =>
      median(rounds.map((row) => row[column])),
    );
    const result = (base) =>
      `${times(rolled / base)} (${seconds(rolled)} against ${seconds(base)})`;
    return [
      {
        measure: 'One Secret with 1,000 consumers, against a bare loop of patches',
        result: result(serial),
        bar: '2x',
        met: rolled / serial <= 2,
      },
      {
        measure: 'The same, against 16 loops side by side',
        result: result(parallel),
        bar: '',
        met: true,
      },
      {
        measure: 'A roll in another namespace meanwhile, with no settle time: the worst of 3',
        result: seconds(beside),
        bar: '2 s',
        met: beside <= 2000,
      },
    ];
  });
