// Writes the status of policies: `observedGeneration` and the condition `Ready`.
import { isDeepStrictEqual } from 'node:util';
import type { Settings } from '../base/settings.js';
import {
  describeConfigPolicy,
  MAX_POLICIES,
  type PolicyObject,
  type Problem,
} from '../policy/config-policy.js';
import { NOT_ENABLED, problemsIn, readyCondition, TOO_MANY } from '../policy/ready.js';
import { readChannelUrl } from './channel.js';
import type { KubeClient } from './client/client.js';
import { unlessStatus } from './client/errors.js';
import type { Namespaces } from './namespaces.js';
import { CLUSTER, listPolicyObjects, policyKindIn, policyPath } from './policies.js';

export interface StoredPolicy extends PolicyObject {
  status?: {
    observedGeneration?: number;
    conditions?: (ReturnType<typeof readyCondition> & { lastTransitionTime?: string })[];
  };
}

export const readyOf = ({ status }: StoredPolicy) =>
  status?.conditions?.find(({ type }) => type === 'Ready');

interface Context {
  client: KubeClient;
  settings: Settings;
  namespaces: Pick<Namespaces, 'freshAlone'>;
  notifyHosts: readonly string[];
}

/** Brings the status of a scope's policies up to date. As many again as count are told that they don't. */
export async function writePolicyStatus(context: Context, scope: string, signal: AbortSignal) {
  const { client, settings, namespaces, notifyHosts } = context;
  const limit = 2 * MAX_POLICIES;
  const objects = await listPolicyObjects<StoredPolicy>(client, scope, { limit, signal });
  const isEnabled = scope === CLUSTER || (await namespaces.freshAlone(scope)) !== undefined;
  const channels = new Map<string, URL | Problem>();

  async function problemsOf(object: StoredPolicy): Promise<Problem[]> {
    const policy = describeConfigPolicy(policyKindIn(scope), object);
    const problems = [...(isEnabled ? [] : [NOT_ENABLED]), ...problemsIn(policy, settings)];
    const secretName = policy.spec.notify?.secretName;
    if (secretName === undefined || !isEnabled) return problems;
    const channel =
      channels.get(secretName) ??
      (await readChannelUrl(client, { namespace: scope, secretName }, notifyHosts));
    channels.set(secretName, channel);
    return channel instanceof URL ? problems : [...problems, channel];
  }

  for (const [index, object] of objects.entries()) {
    const { name, uid, generation: observedGeneration } = object.metadata ?? {};
    const ready = readyCondition(index < MAX_POLICIES ? await problemsOf(object) : [TOO_MANY]);
    const old = readyOf(object);
    const lastTransitionTime =
      (old?.status === ready.status && old.lastTransitionTime) ||
      new Date().toISOString().replace(/\.\d+/, '');
    const conditions = [{ ...ready, observedGeneration, lastTransitionTime }];
    const status = { observedGeneration, conditions };
    if (isDeepStrictEqual(object.status, status)) continue;
    // A policy that is gone, or was made anew, has an event of its own under way.
    await client
      .patch(`${policyPath(scope, name)}/status`, { metadata: { uid }, status }, { signal })
      .catch(unlessStatus(404, 409));
  }
}
