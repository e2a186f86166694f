import type { KubeObject } from '../../src/base/objects.js';
import { resourcePath } from '../../src/kube/paths.js';
import { sleep } from '../../src/support/time.js';
import type { ControlPlane } from '../cluster/control-plane.js';
import { waitFor } from '../cluster/process.js';
import { registerConfighash } from '../cluster/registration.js';
import { CONFIGHASH, Replica } from '../cluster/replica.js';
import { CHANGES, EXAMPLES, NAMESPACE, SECRET, type Say } from './changes.js';

const SETTLE_MS = 1000;
const COLUMNS =
  'NAME:.metadata.name,STAMP:.spec.template.metadata.annotations.confighash\\.dev/config-hash';

/** Shows one roll and one change that rolls nothing, on a real control plane. */
export async function showLive(plane: ControlPlane, say: Say): Promise<Replica> {
  const show = (output: string) => say(output.trimEnd().replace(/^/gm, '  '));
  const kubectl = async (...args: string[]) =>
    (await plane.kubectl(['-n', NAMESPACE, ...args])).stdout;
  const confighash = async (...args: string[]) =>
    (await plane.run(process.execPath, [CONFIGHASH, ...args, '-n', NAMESPACE])).stdout;
  const replicaSets = async () => {
    const path = resourcePath('apps/v1', 'replicasets', NAMESPACE);
    return (await plane.client.list<KubeObject>(path)).items.length;
  };

  say('\nStarting confighash and registering its webhook');
  const replica = await Replica.start(plane, { args: [`--settle=${SETTLE_MS}ms`] });
  await registerConfighash(plane, replica);

  say('\nApplying examples/');
  show(await kubectl('apply', '-f', EXAMPLES));
  await waitFor('the first ReplicaSets', async () => (await replicaSets()) === 2);
  say('\nEach Deployment has one ReplicaSet, already stamped');
  show(await kubectl('get', 'replicasets', '-o', `custom-columns=${COLUMNS}`));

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
    await waitFor('the controller', async () => !(await confighash('status')).includes('pending'));
    await sleep(SETTLE_MS);
    const rollouts = (await replicaSets()) - before;
    say(`New rollouts: ${rollouts}`);
    if (rollouts === 0) show(await confighash('status'));
    else {
      show(await kubectl('get', 'replicasets', '-o', `custom-columns=${COLUMNS}`));
      say('\nconfighash why deploy/web');
      show(await confighash('why', 'deploy/web'));
    }
  }
  return replica;
}
