import { UserError } from '../base/errors.js';
import type { KubeObject } from '../base/objects.js';
import type { KubeClient } from '../kube/client/client.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { namespacePath } from '../kube/client/paths.js';

/** An object's metadata. Undefined if there is no such object. */
export const readMetadata = (client: KubeClient, path: string) =>
  client
    .get<KubeObject>(path, { metadataOnly: true })
    .catch((error: unknown) => (unlessForbidden(error), 'forbidden' as const));

/** Also true if the namespace may not be read. */
export const hasNamespace = async (client: KubeClient, name: string) =>
  (await readMetadata(client, namespacePath(name))) !== undefined;

/** Throws if there is no such namespace, so that a typo doesn't look like an empty result. */
export async function requireNamespace(
  client: KubeClient,
  name: string | undefined,
): Promise<void> {
  if (name !== undefined && !(await hasNamespace(client, name)))
    throw new UserError(`there is no namespace ${name}`);
}
