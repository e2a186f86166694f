import type { Strings } from '../base/objects.js';
import type { Intent } from '../pacing/intent.js';
import type { Inherited } from '../policy/config-policy.js';
import type { Policy } from '../policy/policy.js';
import { resolvePolicy } from '../policy/resolve.js';
import type { HashKey } from '../sources/key.js';
import type { Sources } from '../sources/source.js';
import type { WorkloadUpdate } from './update.js';

/** A namespace that has the label `confighash.dev/enabled`. */
export interface EnabledNamespace extends Inherited {
  labels?: Strings;
  /** The latest time at which it may have been given the label, in Unix seconds. */
  enabledAt: number;
  resourceVersion?: number;
}

/** All that the rule knows beside the update itself. */
export interface Facts {
  key: HashKey;
  /** Every source in `WorkloadUpdate.sourcesToRead`. */
  sources: Sources;
  namespace: EnabledNamespace;
  policy: Policy;
  intent: Intent;
  /** The field manager of the write, where it is known. */
  manager?: string;
  /** With `--changes`: who sent the write. */
  user?: string;
  /** Milliseconds since the epoch. */
  now: number;
}

/** What a caller has read, from the API server or from a cache. */
export type Readings = Omit<Facts, 'policy' | 'intent'> & { intent?: Intent };

/** The facts for one decision. Without an intent the rule answers as for an apply, which shows all that is owed. */
export function gatherFacts(
  { incoming, settings }: WorkloadUpdate,
  { key, sources, namespace, intent = { type: 'apply' }, manager, user, now }: Readings,
): Facts {
  const policy = resolvePolicy(incoming, namespace, settings);
  return { key, sources, namespace, policy, intent, manager, user, now };
}
