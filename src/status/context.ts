// A team can read neither the server's Lease, its Namespace nor the cluster's policies. So a command
// asks the webhook for what it needs of them, by a dry run. The answer, the context, comes in the same
// annotation as a verdict. It is about the one namespace, and names no other team's.
import * as v from 'valibot';
import { parseAs } from '../base/format.js';
import { settingsFrom, type Settings } from '../base/settings.js';
import { describeConfigPolicy } from '../policy/config-policy.js';
import type { EnabledNamespace } from '../stamping/facts.js';

export interface ServerContext {
  version: string;
  settings: Settings;
  namespace: EnabledNamespace;
}

/** The answer must fit among the annotations of a workload, beside those that it has. */
const MAX_POLICIES_LENGTH = 100_000;

const Strings = v.record(v.string(), v.string());

const Format = v.object({
  nonce: v.string(),
  version: v.string(),
  settings: v.looseObject({}),
  annotations: Strings,
  labels: v.optional(Strings),
  enabledAt: v.number(),
  /** Absent if they could not be listed, or are too large. */
  policies: v.optional(
    v.array(
      v.object({
        kind: v.picklist(['ConfigPolicy', 'ClusterConfigPolicy']),
        name: v.string(),
        spec: v.unknown(),
      }),
    ),
  ),
});

/** A dry run with this field manager asks for the context. */
export const contextManager = (nonce: string) => `confighash:context@${nonce}`;
export const contextNonceIn = (manager: string | undefined) =>
  /^confighash:context@(\w{1,64})$/.exec(manager ?? '')?.[1];

export function formatContext(nonce: string, { version, settings, namespace }: ServerContext) {
  const { annotations, labels, enabledAt, isUnreadable } = namespace;
  // A namespaceSelector can list other teams' namespaces.
  const policies = (namespace.policies ?? []).map(({ kind, name, spec }) => ({
    kind,
    name,
    spec: { ...spec, namespaceSelector: undefined },
  }));
  const isLeftOut = isUnreadable === true || JSON.stringify(policies).length > MAX_POLICIES_LENGTH;
  return JSON.stringify({
    ...{ nonce, version, settings, annotations, labels, enabledAt },
    policies: isLeftOut ? undefined : policies,
  });
}

/** Undefined unless `json` is a context with this nonce. */
export function parseContext(nonce: string, json: string | undefined): ServerContext | undefined {
  const context = parseAs(Format, json);
  if (context?.nonce !== nonce) return undefined;
  const { version, settings, annotations, labels, enabledAt } = context;
  const policies = context.policies?.map(({ kind, name, spec }) =>
    describeConfigPolicy(kind, { metadata: { name }, spec }),
  );
  return {
    version,
    settings: settingsFrom(settings),
    namespace: { annotations, labels, enabledAt, policies, isUnreadable: !policies },
  };
}
