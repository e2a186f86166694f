/** Names of labels and annotations. They are public, so none may be renamed. */
export const ENABLED = 'confighash.dev/enabled';
export const STAMP = 'confighash.dev/config-hash';
export const RECORD = 'confighash.dev/sources';
export const IGNORE = 'confighash.dev/ignore';
export const IGNORE_SOURCES = 'confighash.dev/ignore-sources';
export const EXTRA_SOURCES = 'confighash.dev/extra-sources';
export const RELOAD_SOURCES = 'confighash.dev/reload-sources';
export const HOLD = 'confighash.dev/hold';
export const MIN_INTERVAL = 'confighash.dev/min-interval';
export const WINDOW = 'confighash.dev/window';
export const ORDER = 'confighash.dev/order';
export const SOAK = 'confighash.dev/soak';
export const PIN = 'confighash.dev/pin';
export const PINS = 'confighash.dev/pins';
/** Set on a pod once the webhook has pointed its ConfigMap references at snapshots. */
export const PINNED = 'confighash.dev/pinned';
export const REFUSED = 'confighash.dev/refused';
export const ON_FAILURE = 'confighash.dev/on-failure';
export const EVICT = 'confighash.dev/evict';
export const STRATEGY = 'confighash.dev/strategy';
export const ON_CHANGE = 'confighash.dev/on-change';
/** Set on a workload that needs a Job or a restart, until the leader has started it. */
export const DUE = 'confighash.dev/due';
/** The label of a snapshot (an immutable copy of a ConfigMap), and then its annotations. */
export const SNAPSHOT = 'confighash.dev/snapshot';
export const SNAPSHOT_OF = 'confighash.dev/snapshot-of';
export const SNAPSHOT_FOR = 'confighash.dev/snapshot-for';
export const SNAPSHOT_REFUSAL = 'confighash.dev/snapshot-refusal';
export const SNAPSHOT_ABSENT = 'confighash.dev/snapshot-absent';
/** What `confighash stamp` puts on a manifest. */
export const MANIFEST_HASH = 'confighash.dev/manifest-hash';
/** Carries a request from `confighash roll` to the webhook, which removes it. */
export const ROLL = 'confighash.dev/roll';
/** Carries the webhook's decision in the response to a dry run. It is never stored. */
export const VERDICT = 'confighash.dev/verdict';

/** What `kubectl rollout restart` sets on a pod template. */
export const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';
/** Where a client-side apply keeps its copy of the manifest. */
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const LABEL = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?';
const NAMESPACE_NAME = new RegExp(`^${LABEL}$`);
const OBJECT_NAME = new RegExp(`^${LABEL}(?:\\.${LABEL})*$`);

export const isNamespaceName = (text: string) => text.length <= 63 && NAMESPACE_NAME.test(text);
export const isObjectName = (text: string) => text.length <= 253 && OBJECT_NAME.test(text);
export const isDataKey = (text: string) => /^[-._a-zA-Z0-9]{1,253}$/.test(text);

export function isAnnotationName(text: string): boolean {
  const match = /^(?:([^/]+)\/)?[a-zA-Z0-9](?:[-._a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$/.exec(text);
  return match !== null && (match[1] === undefined || isObjectName(match[1]));
}
