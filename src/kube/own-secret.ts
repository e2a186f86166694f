import { randomUUID } from 'node:crypto';
import type { SourceObject } from '../base/objects.js';
import type { KubeClient } from './client/client.js';
import { ApiError, hasStatus } from './client/errors.js';
import { objectPath } from './client/paths.js';

/**
 * Creates a Secret unless it exists, and returns what is stored, so replicas that race agree.
 *
 * It is a server-side apply, because RBAC can confine that to one name and cannot confine a POST.
 * Each attempt has its own field manager, so a late one conflicts instead of overwriting.
 */
export async function createSecretOnce(
  client: KubeClient,
  namespace: string,
  name: string,
  content: { type?: string; data: Record<string, string> },
): Promise<SourceObject> {
  const path = objectPath('secret', namespace, name);
  const labels = { 'app.kubernetes.io/name': 'confighash' };
  const secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace, labels },
    ...content,
  };
  const query = { fieldManager: `confighash-${randomUUID()}` };
  try {
    return await client.patch<SourceObject>(path, secret, { type: 'apply', query });
  } catch (error) {
    if (hasStatus(error, 409)) return client.request<SourceObject>('GET', path);
    throw redacted(error, `cannot create Secret ${namespace}/${name}`);
  }
}

/** Replaces an API error's message, since an admission policy that rejects a Secret may quote it. */
export function redacted(error: unknown, action: string): unknown {
  if (!(error instanceof ApiError)) return error;
  const { status, reason } = error;
  return new ApiError(status, reason, `${action}: ${status} ${reason ?? ''}`.trim());
}
