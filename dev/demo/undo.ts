import type { ControlPlane } from '../cluster/control-plane.js';
import { waitFor } from '../cluster/process.js';
import type { Say } from './changes.js';
import { TYPO } from './pods.js';
import { terminal } from './terminal.js';

const COLUMNS = [
  'POD:.metadata.name',
  'READY:.status.containerStatuses[0].ready',
  'WAITING:.status.containerStatuses[0].state.waiting.reason',
  'READS:.spec.containers[0].envFrom[0].configMapRef.name',
].join();

/** Breaks a pinned ConfigMap, and takes that back. */
export async function showUndo(plane: ControlPlane, say: Say): Promise<void> {
  const { kubectl, show, demonstrate } = terminal(plane, say);
  const setLevel = async (level: string) =>
    show(
      await kubectl(
        'patch',
        'configmap',
        'settings',
        '-p',
        JSON.stringify({ data: { LOG_LEVEL: level } }),
      ),
    );
  const showPods = async (count: number, state: string) => {
    const table = await waitFor(`${count} pods`, async () => {
      const text = await kubectl('get', 'pods', '-l', 'app=web', '-o', `custom-columns=${COLUMNS}`);
      return text.trim().split('\n').length === count + 1 && text.includes(state) ? text : '';
    });
    show(table);
  };

  say(
    '\nA typo in settings, which web has pinned. The new pod crashes, and the old one keeps its snapshot',
  );
  await setLevel(TYPO);
  await showPods(2, 'CrashLoopBackOff');
  await demonstrate('history', 'deploy/web', '--diff');
  await demonstrate('rollback', 'deploy/web');
  await showPods(1, 'true');
  await demonstrate('status', 'deploy/web');
  say('\nCorrecting it ends the refusal');
  await setLevel('info');
  await waitFor(
    'the refusal to end',
    async () => !(await kubectl('get', 'deploy/web', '-ojson')).includes('confighash.dev/refused'),
  );
}
