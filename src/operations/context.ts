import { randomBytes } from 'node:crypto';
import { ENABLED, VERDICT } from '../base/names.js';
import type { KubeObject } from '../base/objects.js';
import { DEFAULT_SETTINGS } from '../base/settings.js';
import { servedKinds } from '../kinds/table.js';
import type { KubeClient } from '../kube/client/client.js';
import { ApiError } from '../kube/client/errors.js';
import { objectPath } from '../kube/client/paths.js';
import { contextManager, parseContext, type ServerContext } from '../status/context.js';

const NAME = 'confighash-doctor';
const labels = { 'app.kubernetes.io/name': NAME };

/** A Deployment for a dry run. It reads a ConfigMap, and passes the restricted Pod Security Standard. */
export const PROBE = {
  metadata: { generateName: `${NAME}-`, labels, annotations: { [ENABLED]: 'true' } },
  spec: {
    replicas: 0,
    selector: { matchLabels: labels },
    template: {
      metadata: { labels },
      spec: {
        securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
        containers: [
          {
            name: 'probe',
            image: `${NAME}:never-pulled`,
            envFrom: [{ configMapRef: { name: NAME, optional: true } }],
            securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
          },
        ],
      },
    },
  },
};

/** RBAC, a quota or another webhook may refuse a dry run. */
export function unlessRefused(error: unknown): undefined {
  if (!(error instanceof ApiError)) throw error;
}

/**
 * Asks the webhook for the server's settings and a namespace's, by a dry run: an empty patch to any
 * workload there, or else the creation of one. Undefined if neither is allowed, or there is no answer.
 */
export async function contextFromWebhook(
  client: KubeClient,
  namespace: string,
): Promise<ServerContext | undefined> {
  const nonce = randomBytes(8).toString('hex');
  const query = { dryRun: 'All', fieldManager: contextManager(nonce) };
  const patchOne = async () => {
    for (const kind of servedKinds(DEFAULT_SETTINGS)) {
      const first = await client
        .list<KubeObject>(objectPath(kind, namespace), { query: { limit: 1 }, metadataOnly: true })
        .catch(unlessRefused);
      const name = first?.items[0]?.metadata?.name;
      if (name) return client.patch<KubeObject>(objectPath(kind, namespace, name), {}, { query });
    }
    return undefined;
  };
  const create = () =>
    client.request<KubeObject>('POST', objectPath('Deployment', namespace), { query, body: PROBE });
  const answer = (await patchOne().catch(unlessRefused)) ?? (await create().catch(unlessRefused));
  return parseContext(nonce, answer?.metadata?.annotations?.[VERDICT]);
}
