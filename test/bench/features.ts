import { once } from 'node:events';
import { createServer } from 'node:http';
import { waitFor } from '../../dev/cluster/process.js';
import { registerConfighash } from '../../dev/cluster/registration.js';
import { sleep } from '../../src/support/time.js';
import { policiesOf } from '../support/config-policies.js';
import { installCrd } from '../support/custom-kinds.js';
import { memoryOf, Stage } from './stage.js';

const SIZES = [2000, 20_000];
const EVERY_FEATURE = [
  '--argo-rollouts',
  '--changes',
  '--compat=reloader,wave',
  '--cronjobs',
  '--csi',
  '--evict',
  '--max-concurrent-rollouts=20',
  '--namespace-metrics',
  '--pinning=configmaps',
  '--policies',
  '--workload-kinds=apps.kruise.io/v1alpha1/clonesets',
];

/** The memory that it takes with every feature on, when a policy makes every workload pin its ConfigMap. */
export const benchFeatures = () =>
  Stage.run([], async (stage) => {
    const { plane } = stage;
    await stage.installCrds();
    for (const kind of ['Rollout', 'CloneSet', 'SecretProviderClassPodStatus'])
      await installCrd(plane, kind, { isLoose: true });
    const policy = { pin: true, onFailure: 'rollback' };
    await waitFor('the CRD', () => policiesOf({ plane }).put('all', policy));
    const channel = createServer((_request, response) => response.end()).listen(0, '127.0.0.1');
    await once(channel, 'listening');
    const urlFile = plane.write('url', `http://127.0.0.1:${channel.address().port}/`);
    stage.args = [...EVERY_FEATURE, `--notify-url-file=${urlFile}`];
    await stage.restart(0);
    await registerConfighash(plane, stage.replica, { pinning: true });
    stage.playRollouts();

    const rows = [];
    for (const size of SIZES) {
      const scenes = await stage.populate(size);
      const current = () => stage.replica.metric('confighash_workloads{state="current"}');
      const isIdle = async () =>
        (await current()) >= size && (await stage.replica.metric('confighash_queue_depth')) === 0;
      await waitFor('every proof', isIdle, 1_800_000);
      const growing = memoryOf(stage.replica.daemon);
      await stage.restart(size);
      await stage.timeRoll(scenes[0], 'app-0');
      await sleep(5000);
      rows.push({
        measure: `${size.toLocaleString('en')} workloads: peak memory while they are created, and after a restart`,
        result: `${growing} MB and ${memoryOf(stage.replica.daemon)} MB`,
        bar: '',
        met: true,
      });
    }
    channel.close();
    return rows;
  });
