// The policies in a change. The plan takes it that they are stored before the rest.
import { nameOf } from '../../kinds/names.js';
import { CLUSTER } from '../../kube/policies.js';
import {
  describeConfigPolicy,
  MAX_POLICIES,
  policiesFor,
  type ConfigPolicy,
} from '../../policy/config-policy.js';
import { problemsIn } from '../../policy/ready.js';
import { policyKindOf, type PolicyKind } from '../../policy/spec.js';
import type { EnabledNamespace } from '../../stamping/facts.js';
import type { Inspector } from '../inspector.js';
import type { PlannedChange } from './change.js';

/** A policy that is applied, or without `policy` one that is pruned. */
interface Edit {
  kind: PolicyKind;
  scope: string;
  name: string;
  policy?: ConfigPolicy;
}

export class PlannedPolicies {
  readonly #edits: Edit[] = [];

  constructor({ knownSettings, settings }: Inspector, { manifests, orphans, warn }: PlannedChange) {
    const targets = [
      ...orphans.map((each) => ({ ...each, object: undefined })),
      ...manifests.map((each) => ({ ...each.object, ...each })),
    ];
    for (const { object, namespace, name, ...type } of targets) {
      const kind = policyKindOf(type);
      if (!kind) continue;
      const [scope, what] = [kind === 'ConfigPolicy' ? namespace : CLUSTER, nameOf({ kind, name })];
      if (knownSettings?.policies === false) {
        warn(`${what} has no effect, since the server runs without --policies`);
        continue;
      }
      const policy = object && describeConfigPolicy(kind, object);
      const problems = policy && (knownSettings ? problemsIn(policy, settings) : policy.problems);
      for (const { message } of problems ?? []) warn(`${what}: ${message}`);
      this.#edits.push({ kind, scope, name, policy });
    }
  }

  /** The namespaces whose own policies change, and CLUSTER if the cluster's do. */
  get scopes(): string[] {
    return this.#edits.map(({ scope }) => scope);
  }

  /** A namespace as the change would leave it. The same object if no policy changes for it. */
  apply(name: string, namespace: EnabledNamespace): EnabledNamespace {
    const edits = this.#edits.filter(({ scope }) => scope === CLUSTER || scope === name);
    if (edits.length === 0) return namespace;
    const byKind = (kind: PolicyKind) => {
      const stored = (namespace.policies ?? []).map((policy) => ({ ...policy, policy }));
      const byName = new Map(
        [...stored, ...edits]
          .filter((each) => each.kind === kind)
          .map((each) => [each.name, each.policy]),
      );
      const names = [...byName.keys()].sort();
      return names.flatMap((each) => byName.get(each) ?? []).slice(0, MAX_POLICIES);
    };
    const all = [...byKind('ClusterConfigPolicy'), ...byKind('ConfigPolicy')];
    return { ...namespace, policies: policiesFor(namespace.labels, all) };
  }
}
