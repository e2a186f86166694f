import { STAMP } from '../base/names.js';
import type { WorkloadObject } from '../base/objects.js';
import { ApiError } from '../kube/client/errors.js';
import { objectPath } from '../kube/client/paths.js';
import { PROBE } from '../operations/context.js';
import { failed, ok, skipped, unknown, type Finding } from './finding.js';
import type { Installation } from './installation.js';
import { enableCommand } from './namespaces.js';

/** Tests the webhook end to end with a dry run, which stores nothing. */
export async function checkAdmission(installation: Installation): Promise<Finding> {
  if (installation.team) return checkForTeam(installation);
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

/** A team can't see why the webhook is silent. Its answer to the request for the context is the test. */
async function checkForTeam({ client, scope = '', team }: Installation): Promise<Finding> {
  if (team?.context) return ok(`the webhook answered a dry run in ${scope}`);
  // A refusal is reported as unknown.
  await client.request('POST', objectPath('Deployment', scope), {
    query: { dryRun: 'All' },
    body: PROBE,
  });
  return failed(
    `the webhook gave no answer to a dry run in ${scope}: it is down or outdated, or the namespace is not enabled`,
    "ask the cluster's administrators to run confighash doctor",
  );
}
