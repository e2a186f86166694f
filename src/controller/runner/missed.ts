// A change that was made while nobody led would wait for a new leader to work through every workload.
// So the leader asks the API server for the sources that were written since the Lease last was, and
// those go first. It only changes the order: the backlog finds every change anyway.
import { messageOf } from '../../base/errors.js';
import { versionOf } from '../../base/managers.js';
import type { KubeObject } from '../../base/objects.js';
import { objectPath } from '../../kube/client/paths.js';
import type { SourceKind } from '../../sources/kinds.js';
import type { RunnerContext } from './context.js';

/** The API server sends what it remembers at once. */
const TIMEOUT_S = 2;

/** `since` is a resourceVersion. After a long gap the API server has forgotten it, and answers 410. */
export async function announceMissed(
  { client, log, send, term: signal }: RunnerContext,
  { kind, scope, since }: { kind: SourceKind; scope: string | undefined; since: string },
): Promise<void> {
  const query = { resourceVersion: since, timeoutSeconds: TIMEOUT_S };
  const options = { query, metadataOnly: true, timeoutMs: 5 * TIMEOUT_S * 1000, signal };
  try {
    for await (const { type, object } of client.watch<KubeObject>(
      objectPath(kind, scope),
      options,
    )) {
      const { namespace = '', name = '' } = object.metadata ?? {};
      const version = type === 'DELETED' ? undefined : versionOf(object.metadata);
      send({ type: 'source', address: { kind, namespace, name }, version });
    }
  } catch (error) {
    log.debug({ kind, error: messageOf(error) }, 'cannot tell what changed while nobody led');
  }
}
