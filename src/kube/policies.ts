// Lists policies. A `scope` is a namespace for its ConfigPolicies, or CLUSTER for the ClusterConfigPolicies.
import {
  describeConfigPolicy,
  MAX_POLICIES,
  policiesFor,
  type ConfigPolicy,
  type PolicyObject,
} from '../policy/config-policy.js';
import { POLICY_API_VERSION, POLICY_RESOURCES, type PolicyKind } from '../policy/spec.js';
import type { EnabledNamespace } from '../stamping/facts.js';
import type { KubeClient, RequestOptions } from './client/client.js';
import { unlessAbsent } from './client/errors.js';
import { resourcePath } from './client/paths.js';

export const CLUSTER = '';

/** However many policies a team writes, a list is one request of at most this size. */
const MAX_BYTES = 4 * 1024 * 1024;

export const policyKindIn = (scope: string | undefined): PolicyKind =>
  scope === CLUSTER ? 'ClusterConfigPolicy' : 'ConfigPolicy';

/** Without a scope, the path of the ConfigPolicies in all namespaces. */
export const policyPath = (scope: string | undefined, name?: string) =>
  resourcePath(POLICY_API_VERSION, POLICY_RESOURCES[policyKindIn(scope)], scope || undefined, name);

/** The first policies by name, which is how the API server sorts them. None if the CRD is missing. */
export async function listPolicyObjects<T extends PolicyObject>(
  client: KubeClient,
  scope: string,
  { limit = MAX_POLICIES, ...options }: RequestOptions & { limit?: number } = {},
): Promise<T[]> {
  const query = { limit };
  const list = await client
    .list<T>(policyPath(scope), { ...options, query, maxBytes: MAX_BYTES })
    .catch(unlessAbsent);
  return list?.items ?? [];
}

export async function listPolicies(client: KubeClient, scope: string): Promise<ConfigPolicy[]> {
  const objects = await listPolicyObjects(client, scope);
  return objects.map((object) => describeConfigPolicy(policyKindIn(scope), object));
}

/** The policies of one scope, as far as they could be listed. */
export interface PolicyList {
  policies: readonly ConfigPolicy[];
  isUnreadable?: boolean;
}

/** A namespace with those of the cluster's policies that select it, and with its own. */
export const withPolicies = (
  namespace: EnabledNamespace,
  lists: PolicyList[],
): EnabledNamespace => ({
  ...namespace,
  policies: policiesFor(
    namespace.labels,
    lists.flatMap(({ policies }) => policies),
  ),
  isUnreadable: lists.some(({ isUnreadable }) => isUnreadable),
});
