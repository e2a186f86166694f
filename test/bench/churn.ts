import { sleep } from '../../src/support/time.js';
import { consumerOf, median, memoryOf, range, sourceOf, Stage, times } from './stage.js';

const MINUTES = 30;
const LIVE = 200;

/** Workloads and sources come and go under names that never repeat, so any leak by name adds up. */
export const benchChurn = () =>
  Stage.run(['--settle=200ms'], async (stage) => {
    const scene = await stage.scene();
    const idsOf = (index) => [`configmap/app-${index}`, `secret/app-${index}`];
    const objectsOf = (index) => [
      ...idsOf(index).map((id) => sourceOf(id)),
      consumerOf(`app-${index}`, idsOf(index)),
    ];
    const samples = range(3).map(() => []);
    const started = performance.now();
    let index = 0;
    for (
      let third = 0;
      third < 3;
      third = Math.floor((performance.now() - started) / (MINUTES * 20_000))
    ) {
      await scene.put(...objectsOf(++index));
      if (index > LIVE) {
        await scene.put(sourceOf(`secret/app-${index - LIVE / 2}`, 'rotated'));
        for (const object of objectsOf(index - LIVE).reverse()) await scene.delete(object);
      }
      samples[third].push(memoryOf(stage.replica.daemon, 'VmRSS'));
      await sleep(100);
    }
    const rolls = await stage.replica.metric('confighash_rolls_total');
    const [first, middle, last] = samples.map(median);
    return [
      {
        measure: `${MINUTES} minutes of churn: median memory in the last third, against the middle`,
        result: `${times(last / middle)} (${first}, ${middle}, ${last} MB; ${index} workloads, ${rolls} rolls)`,
        bar: '1.05x',
        met: last / middle <= 1.05,
      },
    ];
  });
