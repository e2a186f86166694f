import pMap from 'p-map';
import { waitFor } from '../../dev/cluster/process.js';
import { sleep } from '../../src/support/time.js';
import { policiesOf } from '../support/config-policies.js';
import {
  consumerOf,
  median,
  memoryOf,
  range,
  seconds,
  sourceOf,
  Stage,
  timed,
  times,
} from './stage.js';

const SETTLE_MS = 1000;
const ROLLOUT_MS = 1000;
const LIMIT = 20;
const SIZES = [250, 1000];
const CA = 'configmap/ca-bundle';

/** Copies one change to that many namespaces with two readers each, beside another team's change. */
function measure(size) {
  const args = [`--settle=${SETTLE_MS}ms`, `--max-concurrent-rollouts=${LIMIT}`, '--policies'];
  return Stage.run(args, async (stage) => {
    const { plane } = stage;
    const rolled = [];
    const onRollout = ({ metadata }) => rolled.push(metadata.name);
    stage.playRollouts({ ms: ROLLOUT_MS, onRollout });
    await stage.installCrds();
    await waitFor('the CRD', () => policiesOf({ plane }).put('ca', { fleetSources: [CA] }));
    const open = async (...objects) => {
      const scene = await stage.scene();
      for (const object of objects) await stage.create(scene, [object]);
      return scene;
    };
    const team = await open(sourceOf('secret/web'), consumerOf('web', ['secret/web']));
    const member = () => open(sourceOf(CA), consumerOf('a', [CA]), consumerOf('b', [CA]));
    const fleet = await pMap(range(size), member, { concurrency: 4 });

    const { requests, proxy } = await stage.restartWatched(2 * size + 1);
    await sleep(5000);
    requests.length = 0;
    const copies = () => rolled.filter((name) => name !== 'web').length;
    const waiting = () => stage.replica.metric('confighash_rolls_waiting');
    let [beside, queued, ahead] = [0, 0, 0];
    const ms = await timed(async () => {
      await pMap(fleet, (scene) => scene.put(sourceOf(CA, 'new')), { concurrency: 8 });
      await waitFor('the first wave', () => copies() > 2 * LIMIT, 600_000);
      queued = 2 * size - copies();
      const samples = [];
      while (samples.length < 5) {
        const dueAt = sleep(SETTLE_MS).then(() => rolled.length);
        samples.push(await stage.timeRoll(team, 'web'));
        await sleep(2 * ROLLOUT_MS);
        ahead = Math.max(ahead, rolled.lastIndexOf('web') - (await dueAt));
      }
      beside = median(samples);
      await waitFor('the fleet', () => copies() >= 2 * size, 1_800_000);
      await waitFor('its records', async () => (await waiting()) === 0, 600_000);
    });
    await sleep(5000);
    const count = requests.filter((line) => !line.includes('/leases')).length;
    const memory = memoryOf(stage.replica.daemon);
    await stage.replica.daemon.stop();
    proxy.close();
    return { size, ms, count, memory, beside, queued, ahead, rolls: copies() };
  });
}

export async function benchFleet() {
  const [small, large] = [await measure(SIZES[0]), await measure(SIZES[1])];
  const factor = large.size / small.size;
  const growth = (measure, field, unit) => ({
    measure: `${measure}, at ${large.size} namespaces against ${small.size}`,
    result: `${times(large[field] / small[field])} (${large[field]} against ${small[field]} ${unit})`,
    bar: times(1.1 * factor),
    met: large[field] / small[field] <= 1.1 * factor,
  });
  const ideal = SETTLE_MS + ROLLOUT_MS;
  return [
    growth('Rolls for one change', 'rolls', 'rolls'),
    growth('Requests', 'count', 'requests'),
    growth('Peak memory', 'memory', 'MB'),
    // If it gets the first free slot, the fleet can fill each slot once at most meanwhile.
    ...[small, large].map(({ size, ahead }) => ({
      measure: `At ${size}: the most of the fleet's rolls that began while another team's was due`,
      result: `${ahead}`,
      bar: `${LIMIT}`,
      met: ahead <= LIMIT,
    })),
    ...[small, large].map(({ size, beside, queued, ms }) => ({
      measure: `At ${size}: another team's roll beside ${queued} owed, against the settle time and one rollout`,
      result: `${times(beside / ideal)} (${seconds(beside)}; the fleet took ${seconds(ms)})`,
      bar: '1x',
      met: beside <= ideal,
    })),
  ];
}
