import type { PodObject, SourceObject } from '../../src/base/objects.js';
import { objectPath } from '../../src/kube/client/paths.js';
import type { ControlPlane } from '../cluster/control-plane.js';
import { waitFor } from '../cluster/process.js';
import type { Say } from './changes.js';
import { terminal } from './terminal.js';

const TYPO = 'inof';
const COLUMNS =
  'POD:.metadata.name,PHASE:.status.phase,READS:.spec.containers[0].envFrom[0].configMapRef.name';

/** The demo's application fails on a log level that it doesn't know. */
export async function wouldStart(
  { client }: ControlPlane,
  { metadata, spec }: PodObject,
): Promise<boolean> {
  const name = spec?.containers?.[0]?.envFrom?.[0]?.configMapRef?.name;
  const settings =
    name === undefined
      ? undefined
      : await client.get<SourceObject>(objectPath('configmap', metadata?.namespace, name));
  return settings?.data?.LOG_LEVEL !== TYPO;
}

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
  const showPods = async (count: number) => {
    const pods = () => kubectl('get', 'pods', '-l', 'app=web', '-o', `custom-columns=${COLUMNS}`);
    await waitFor(
      `${count} pods`,
      async () => (await pods()).trim().split('\n').length === count + 1,
    );
    show(await pods());
  };

  say(
    '\nA typo in settings, which web has pinned. The new pod never starts, and the old one keeps its snapshot',
  );
  await setLevel(TYPO);
  await showPods(2);
  await demonstrate('history', 'deploy/web', '--diff');
  await demonstrate('rollback', 'deploy/web');
  await showPods(1);
  await demonstrate('status', 'deploy/web');
  say('\nCorrecting it ends the refusal');
  await setLevel('info');
  await waitFor(
    'the refusal to end',
    async () => !(await kubectl('get', 'deploy/web', '-ojson')).includes('confighash.dev/refused'),
  );
}
