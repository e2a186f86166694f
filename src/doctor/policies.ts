import { nameOf } from '../kinds/names.js';
import { unlessAbsent } from '../kube/client/errors.js';
import { CLUSTER, policyKindIn, policyPath } from '../kube/policies.js';
import { readyOf, type StoredPolicy } from '../kube/policy-status.js';
import { listNames, ok, skipped, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';

const MAX_FINDINGS = 20;

/** Finds the policies that have no effect, or not all that they should. */
export async function checkPolicies(installation: Installation): Promise<Finding[]> {
  const { client, scope, team } = installation;
  if (!(await installation.settings())?.policies) return [skipped('they are off')];
  const findings: Finding[] = [];
  let count = 0;
  for (const each of team ? [scope] : [CLUSTER, scope]) {
    const kind = policyKindIn(each);
    const all = await client.collect<StoredPolicy>(policyPath(each)).catch(unlessAbsent);
    if (!all)
      findings.push(
        warning(
          `the cluster has no CRD for the ${kind}`,
          "set the chart's crds.install, or apply deploy/crds",
        ),
      );
    count += all?.length ?? 0;
    const unseen = [];
    for (const policy of all ?? []) {
      const { name = '', namespace, generation } = policy.metadata ?? {};
      const what = nameOf({ kind, name }) + (namespace ? ` in ${namespace}` : '');
      const ready = policy.status?.observedGeneration === generation ? readyOf(policy) : undefined;
      if (!ready) unseen.push(what);
      else if (ready.status !== 'True')
        findings.push(warning(`${what}: ${ready.message}`, 'correct the policy'));
    }
    if (unseen.length > 0)
      findings.push(
        warning(
          `the leader has not checked ${listNames(unseen)}`,
          'wait a moment, and run this again',
        ),
      );
  }
  return findings.length > 0
    ? findings.slice(0, MAX_FINDINGS)
    : [ok(`${count} of ${count} are ready`)];
}
