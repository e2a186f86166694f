import { sleep } from '../../src/support/time.js';
import { consumerOf, memoryOf, range, sourceOf, Stage, times } from './stage.js';

const WORKLOADS = 50;

export const benchMemory = () =>
  Stage.run([], async (stage) => {
    const scene = await stage.scene();
    const idsOf = (index) => [`configmap/app-${index}`, `secret/app-${index}`, 'configmap/app-0'];
    await stage.create(
      scene,
      range(WORKLOADS).flatMap((index) =>
        idsOf(index)
          .slice(0, 2)
          .map((id) => sourceOf(id)),
      ),
    );
    await stage.create(
      scene,
      range(WORKLOADS).map((index) => consumerOf(`app-${index}`, idsOf(index))),
    );

    /** The peak of a process that starts, syncs, admits 1,500 updates and then lives through `work`. */
    const peak = async (work) => {
      await stage.restart(WORKLOADS);
      await stage.interleave([scene], 'app-1', 1000);
      await work();
      await sleep(2000);
      return memoryOf(stage.replica.daemon);
    };
    const small = await peak(() => {});
    const after = Math.max(await peak(() => stage.addBallast([scene], 200)), await peak(() => {}));
    return [
      {
        measure: `Peak memory, ${WORKLOADS} workloads`,
        result: `${small} MB`,
        bar: '128 MB',
        met: small <= 128,
      },
      {
        measure: 'The same, with 200 MB of unreferenced Secrets',
        result: `${times(after / small)} (${after} MB)`,
        bar: '1.15x',
        met: after / small <= 1.15,
      },
    ];
  });
