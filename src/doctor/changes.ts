import { changePath } from '../kube/changes.js';
import { unlessAbsent, unlessForbidden } from '../kube/client/errors.js';
import { failed, ok, type Finding } from './finding.js';
import type { Installation } from './installation.js';

/** Says nothing while the log of changes is off. */
export async function checkChanges(installation: Installation): Promise<Finding[]> {
  const { changes, observe } = (await installation.settings().catch(unlessForbidden)) ?? {};
  if (!changes) return [];
  const options = { query: { limit: 1 }, metadataOnly: true };
  const page = await installation.client
    .list(changePath(installation.scope), options)
    .catch(unlessAbsent);
  if (!page)
    return [
      failed(
        'the CRD of ConfigChange is not installed, so no change is logged',
        'upgrade the chart with crds.install=true, or apply deploy/crds with: kubectl apply --server-side -k deploy/crds',
      ),
    ];
  return [
    ok(
      observe
        ? 'it only observes, and rolls nothing; see what it would do with: confighash report -A'
        : 'changes are logged',
    ),
  ];
}
