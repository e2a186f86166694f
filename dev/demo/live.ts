import type { KubeObject } from '../../src/base/objects.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { sleep } from '../../src/support/time.js';
import type { ControlPlane } from '../cluster/control-plane.js';
import { waitFor } from '../cluster/process.js';
import { registerConfighash } from '../cluster/registration.js';
import { Replica } from '../cluster/replica.js';
import { CHANGES, EXAMPLES, NAMESPACE, SECRET, type Say } from './changes.js';
import { runExamples } from './pods.js';
import { terminal } from './terminal.js';

const SETTLE_MS = 1000;
const COLUMNS =
  'NAME:.metadata.name,STAMP:.spec.template.metadata.annotations.confighash\\.dev/config-hash';

/** Shows one roll and one change that rolls nothing, on a real control plane. */
export async function showLive(plane: ControlPlane, say: Say): Promise<Replica> {
  const { kubectl, confighash, show, demonstrate } = terminal(plane, say);
  const replicaSets = async () => {
    const path = resourcePath('apps/v1', 'replicasets', NAMESPACE);
    return (await plane.client.list<KubeObject>(path)).items.length;
  };

  say('\nStarting confighash and registering its webhook');
  const replica = await Replica.start(plane, {
    args: [`--settle=${SETTLE_MS}ms`, '--pinning=configmaps'],
  });
  await registerConfighash(plane, replica, { pinning: true });

  say("\nThere is no real node. A played kubelet reads each pod's config and reports its status");
  await runExamples(plane);

  say('\nApplying examples/');
  show(await kubectl('apply', '-f', EXAMPLES));
  await waitFor('the first ReplicaSets', async () => (await replicaSets()) === 2);
  say('\nEach Deployment has one ReplicaSet, already stamped');
  show(await kubectl('get', 'replicasets', '-o', `custom-columns=${COLUMNS}`));

  say('\nPinning web, so that a change to its ConfigMap can be taken back. That restarts nothing');
  show(await kubectl('annotate', 'deploy/web', 'confighash.dev/pin=true'));

  for (const { title, key, value } of CHANGES) {
    say(`\n${title}`);
    const before = await replicaSets();
    show(
      await kubectl(
        'patch',
        'secret',
        SECRET,
        '-p',
        JSON.stringify({ stringData: { [key]: value } }),
      ),
    );
    await sleep(2 * SETTLE_MS);
    await waitFor(
      'the controller',
      async () => !/pending|rolling/.test(await confighash('status')),
    );
    await sleep(SETTLE_MS);
    const rollouts = (await replicaSets()) - before;
    say(`New rollouts: ${rollouts}`);
    if (rollouts === 0) show(await confighash('status'));
    else {
      show(await kubectl('get', 'replicasets', '-o', `custom-columns=${COLUMNS}`));
      await demonstrate('why', 'deploy/web');
    }
  }
  return replica;
}

/** Rotates the password once more, and proves that it has arrived. */
export async function showArrival(plane: ControlPlane, say: Say): Promise<void> {
  const { kubectl, show, demonstrate } = terminal(plane, say);
  say('\nRotating db-password again. When can the old one be revoked?');
  const patch = JSON.stringify({ stringData: { 'db-password': 'example-four' } });
  show(await kubectl('patch', 'secret', SECRET, '--field-manager=rotation-job', '-p', patch));
  await demonstrate('wait', `secret/${SECRET}`, '--timeout=1m');
  await demonstrate('history', 'deploy/web');
}
