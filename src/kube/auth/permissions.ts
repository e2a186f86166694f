import pMap from 'p-map';
import { UserError } from '../../base/errors.js';
import type { KubeClient } from '../client/client.js';
import { resourcePath } from '../client/paths.js';

export interface Permission {
  verbs: readonly string[];
  group: string;
  resource: string;
  subresource?: string;
  /** Undefined is the whole cluster. */
  namespace?: string;
  name?: string;
}

/** Checks the client's own RBAC permissions, and throws an error that names each missing one. */
export async function requirePermissions(client: KubeClient, needed: Permission[]): Promise<void> {
  const path = resourcePath('authorization.k8s.io/v1', 'selfsubjectaccessreviews');
  const lacking = await pMap(
    needed,
    async ({ verbs, ...target }) => {
      const denied: string[] = [];
      for (const verb of verbs) {
        const body = { spec: { resourceAttributes: { verb, ...target } } };
        const review = await client.request<{ status: { allowed: boolean } }>('POST', path, {
          body,
        });
        if (!review.status.allowed) denied.push(verb);
      }
      const { group, resource, subresource, namespace, name } = target;
      const what = [[resource, group].filter(Boolean).join('.'), subresource, name]
        .filter(Boolean)
        .join('/');
      const where = namespace === undefined ? 'cluster-wide' : `in ${namespace}`;
      return denied.length > 0 ? [`${denied.join(', ')} ${what} ${where}`] : [];
    },
    { concurrency: 8 },
  );
  const missing = lacking.flat();
  if (missing.length > 0) {
    throw new UserError(`missing permissions; grant its account: ${missing.join('; ')}`);
  }
}
