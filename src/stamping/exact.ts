// Terraform's `kubernetes_manifest` fails unless what is stored equals what it planned. So the webhook
// leaves the writes of `--exact-managers` alone, and the leader has them recorded afterwards.
import { PINS } from '../base/names.js';
import type { Settings } from '../base/settings.js';
import type { Workload } from '../kinds/workload.js';
import type { Policy } from '../policy/policy.js';
import { isProviderClass } from '../sources/kinds.js';
import type { SourceId } from '../sources/source.js';
import { compareEntries, currentConfigOf, inDoubt, isTemplateOf } from './config.js';
import type { Facts } from './facts.js';
import { versionForLog } from './record/history.js';
import { emptyRecord, type WorkloadRecord } from './record/record.js';
import { WorkloadUpdate } from './update.js';

/** An older workload without a record may have been left out by a flag until now. */
const NEW_FOR_S = 3600;

/** An observer has no webhook, so it learns of every write afterwards. */
export const isExactManager = ({ exactManagers, observe }: Settings, manager: string | undefined) =>
  observe || (manager !== undefined && exactManagers.includes(manager));

/** Old pins would outlast an exact write, and give a new image old config. So such a write is stamped. */
export const usesPins = (incoming: Workload, policy: Policy) =>
  policy.pin.value || PINS in incoming.templateAnnotations;

export const PINNING_IS_NOT_EXACT =
  "pinning doesn't work with kubernetes_manifest, whose apply may now fail; use kubernetes_deployment_v1 or the like, or don't pin";

/** Whether an exact manager has written the stored pod template, and the record doesn't know of that. */
export function isExactWriteUnrecorded(update: WorkloadUpdate, facts: Facts): boolean {
  const { stored, record, settings } = update;
  const { key, namespace, intent, now } = facts;
  if (!stored || update.pins || !isExactManager(settings, stored.deployedBy)) return false;
  const { deployedAt } = stored;
  if (deployedAt < namespace.enabledAt) return false;
  if (record) {
    const { keyId, template } = record;
    return keyId === key.id && !!template && !isTemplateOf(template, key, update, stored);
  }
  // A workload from before confighash served it is adopted, which restarts nothing.
  const servedSince = Math.max(namespace.enabledAt, key.createdAt, now / 1000 - NEW_FOR_S);
  return intent.deployedVersion !== undefined || deployedAt > servedSince;
}

/**
 * The record that the webhook would have made at that write. The new pods have each source that was
 * written before it. For any other a roll is owed, unless the source is still as it was recorded.
 */
export function recordAtExactWrite(write: WorkloadUpdate, facts: Facts): WorkloadRecord {
  const stored = write.stored ?? write.incoming;
  const update = WorkloadUpdate.unchanged(stored, write.settings);
  const old = update.record ?? emptyRecord(facts.key.id);
  const current = currentConfigOf(update, facts);
  const { entries, differing } = compareEntries(update, facts, current, old);
  const { deployedAt: at, deployedBy } = stored;

  const isBefore = (id: SourceId) => {
    const source = facts.sources.get(id);
    if (!source) return false;
    // Times are whole seconds. The leader knows the order too, if it has seen the write.
    const { deployedVersion } = facts.intent;
    if (deployedVersion !== undefined) return parseInt(source.version) < deployedVersion;
    return source.writtenAt > 0 && source.writtenAt < at;
  };
  // A Job or a restart is owed whatever was deployed.
  const taken = update.action ? [] : differing.filter(isBefore);
  for (const [id, entry] of current.entries) {
    const isKnown = old.entries.has(id) || !facts.sources.get(id) || isProviderClass(id);
    if (taken.includes(id)) entries.set(id, entry);
    else if (!isKnown && !isBefore(id)) entries.set(id, inDoubt(entry));
  }
  if (!update.record) return { ...old, entries, history: {} };

  // The older pods have the same stamp as the new ones, so only their age shows them stale.
  const { uncertainIntervals = [], keyFingerprints } = old.history ?? {};
  const sources = Object.fromEntries(
    taken.map((id) => [id, versionForLog(write.settings, facts.sources.get(id))]),
  );
  const history: WorkloadRecord['history'] = {
    keyFingerprints,
    lastRevision: { at, template: deployedBy, ...(taken.length > 0 && { sources }) },
    ...(taken.length > 0
      ? { uncertainIntervals: [...uncertainIntervals, [0, at]], divergedAt: at }
      : { uncertainIntervals }),
  };
  return { ...old, entries, cause: [], good: undefined, history };
}
