import { ENABLED, STAMP } from '../base/names.js';
import type { WorkloadObject } from '../base/objects.js';
import { ApiError } from '../kube/client/errors.js';
import { objectPath } from '../kube/client/paths.js';
import { failed, ok, skipped, unknown, type Finding } from './finding.js';
import type { Installation } from './installation.js';
import { enableCommand } from './namespaces.js';

const NAME = 'confighash-doctor';
const labels = { 'app.kubernetes.io/name': NAME };

/** A Deployment for a dry run. It reads a ConfigMap, and passes the restricted Pod Security Standard. */
const PROBE = {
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

/** Tests the webhook end to end with a dry run, which stores nothing. */
export async function checkAdmission(installation: Installation): Promise<Finding> {
  const { enabled, excluded } = await installation.namespaces();
  const namespace = installation.scope ?? enabled[0];
  if (namespace === undefined) return skipped('there is no enabled namespace to try it in');
  if (!enabled.includes(namespace)) {
    const fix = excluded.has(namespace)
      ? 'choose another with -n'
      : await enableCommand(installation, namespace);
    return failed(`${namespace} is not enabled`, fix);
  }

  const what = `a dry-run Deployment in ${namespace}`;
  const fix = `fix the checks above; then let the API server reach the pods' webhook port (firewall, NetworkPolicy, client CA), and see: ${installation.logs}`;
  const annotation = (await installation.settings())?.annotation ?? STAMP;
  try {
    const path = objectPath('Deployment', namespace);
    const options = { query: { dryRun: 'All' }, body: PROBE };
    const { spec } = await installation.client.request<WorkloadObject>('POST', path, options);
    const stamped = spec?.template?.metadata?.annotations?.[annotation] !== undefined;
    return stamped ? ok(`${what} came back stamped`) : failed(`${what} came back unstamped`, fix);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const message = `${what} was refused: ${error.message}`;
    const ours = `failed calling webhook "${installation.webhook?.name ?? ''}"`;
    if (error.message.includes(ours)) return failed(message, fix);
    return unknown(message, 'choose with -n a namespace where you may create any Deployment');
  }
}
