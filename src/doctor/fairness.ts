import type { KubeObject } from '../base/objects.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { resourcePath } from '../kube/client/paths.js';
import { ok, skipped, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';

interface FlowSchema extends KubeObject {
  spec: {
    matchingPrecedence: number;
    priorityLevelConfiguration: { name: string };
    rules?: { subjects: { serviceAccount?: { namespace: string; name: string } }[] }[];
  };
  status?: { conditions?: { type: string; status: string }[] };
}

/** The precedence and priority level of the built-in `service-accounts` FlowSchema. */
const BUILT_IN = { precedence: 9000, level: 'workload-low' };
const FIX = "set the chart's flowSchema.enabled, or apply certs/flowschema.yaml";

/** Checks that the webhook's reads don't queue behind the very deploys that wait for them. */
export async function checkFlowSchema(installation: Installation): Promise<Finding> {
  const { client, own } = installation;
  const [pod] = await installation.pods();
  if (!pod) return skipped('no pod shows which ServiceAccount it runs as');
  const account = pod.spec?.serviceAccountName;
  const all = await client
    .collect<FlowSchema>(resourcePath('flowcontrol.apiserver.k8s.io/v1', 'flowschemas'))
    .catch(unlessForbidden);
  if (!all) return skipped('you may not list FlowSchemas');
  const found = all.find(
    ({ spec, status }) =>
      spec.matchingPrecedence < BUILT_IN.precedence &&
      spec.priorityLevelConfiguration.name !== BUILT_IN.level &&
      !status?.conditions?.some((each) => each.type === 'Dangling' && each.status === 'True') &&
      spec.rules?.some(({ subjects }) =>
        subjects.some(
          ({ serviceAccount: each }) =>
            each?.namespace === own && [account, '*'].includes(each.name),
        ),
      ),
  );
  if (!found)
    return warning(
      'no FlowSchema gives its reads priority, so a burst of deploys can go unstamped',
      FIX,
    );
  const level = found.spec.priorityLevelConfiguration.name;
  return ok(`FlowSchema ${found.metadata?.name ?? ''} gives its reads the level ${level}`);
}
