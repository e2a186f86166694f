import { isDeepStrictEqual } from 'node:util';
import type { Strings } from '../base/objects.js';
import type { Intent } from '../pacing/intent.js';
import type { Policy } from '../policy/policy.js';
import { resolvePolicy } from '../policy/resolve.js';
import { identifyRevision } from '../rollout/proof.js';
import type { HashKey } from '../sources/key.js';
import type { Sources } from '../sources/source.js';
import { isTemplateOf } from './config.js';
import type { WorkloadUpdate } from './update.js';

/** A namespace that has the label `confighash.dev/enabled`. */
export interface EnabledNamespace {
  annotations: Strings;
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
  /** Milliseconds since the epoch. */
  now: number;
}

/** What a caller has read, from the API server or from a cache. */
export type Readings = Omit<Facts, 'policy' | 'intent'> & { intent?: Intent };

/** The facts for one decision. Without an intent the rule answers as for an apply, which shows all that is owed. */
export function gatherFacts(
  update: WorkloadUpdate,
  { key, sources, namespace, intent: sent = { type: 'apply' }, manager, now }: Readings,
): Facts {
  const policy = resolvePolicy(update.incoming, namespace.annotations, update.settings);
  const intent: Intent = sent.mayBeEdit && !goesBack(update, key) ? { type: 'edit' } : sent;
  return { key, sources, namespace, policy, intent, manager, now };
}

/** Whether a write sends another stamp than the stored one, or a pod template that the record remembers. */
function goesBack(update: WorkloadUpdate, key: HashKey): boolean {
  const { stored, incoming, record } = update;
  return (
    !isDeepStrictEqual(update.stampsOn(stored), update.stampsOn(incoming)) ||
    record?.proven?.template === identifyRevision(incoming, record).template ||
    isTemplateOf(record?.earlier?.template ?? '', key, update, incoming)
  );
}
