import { HAS_PINS, registerConfighash, registerWebhook } from '../../dev/cluster/registration.js';
import { PIN, PINNED } from '../../src/base/names.js';
import { sleep } from '../../src/support/time.js';
import { reading, workload } from '../support/objects.js';
import { median, range, seconds, sourceOf, Stage, timed, times } from './stage.js';

const [PODS, ROUNDS] = [500, 9];

export const benchPinning = () =>
  Stage.run(['--pinning=configmaps'], async (stage) => {
    const { plane, replica } = stage;
    await registerConfighash(plane, replica, { pinning: true });
    for (const name of ['idle', 'pinning']) {
      const { port } = await stage.startBaseline(name);
      await registerWebhook(plane, {
        name,
        label: name,
        url: `https://127.0.0.1:${port}/`,
        forPods: true,
        matchConditions: name === 'idle' ? undefined : HAS_PINS,
      });
    }
    await sleep(1000);

    const ids = ['configmap/a', 'configmap/b', 'secret/c'];
    const scenes = [await stage.scene(), await stage.scene('idle'), await stage.scene('pinning')];
    for (const scene of scenes) {
      await stage.create(scene, [
        ...ids.map((id) => sourceOf(id)),
        { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } },
      ]);
    }
    const web = workload('Deployment', 'web', {
      ...reading(...ids),
      annotations: { [PIN]: 'true' },
    });
    const { metadata, spec } = (await scenes[0].put(web)).spec.template;
    const pods = range(PODS).map(() => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { ...metadata, generateName: 'web-' },
      spec,
    }));

    const samples = [[], [], []];
    for (const round of range(ROUNDS + 1)) {
      for (const index of range(3).map((turn) => (turn + round) % 3)) {
        const ms = await timed(() => stage.create(scenes[index], pods));
        if (round > 0) samples[index].push(ms);
      }
    }
    const created = await scenes[0].list('v1', 'pods');
    if (!created.every((pod) => pod.metadata.annotations[PINNED]))
      throw new Error('a pod was not pinned');
    const [ours, idle, floor] = samples.map(median);
    return [
      {
        measure: `Creating ${PODS} pinned pods, against the idle webhook`,
        result: `${times(ours / idle)} (${seconds(ours)} against ${seconds(idle)})`,
        bar: '1.3x',
        met: ours / idle <= 1.3,
      },
      {
        measure: 'The same, against a webhook that sends a fixed patch',
        result: `${times(ours / floor)} (${seconds(ours)} against ${seconds(floor)})`,
        bar: '',
        met: true,
      },
    ];
  });
