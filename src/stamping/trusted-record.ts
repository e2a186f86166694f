import type { Source } from '../sources/source.js';
import { isTemplateOf } from './config.js';
import { isExactWriteUnrecorded, recordAtExactWrite } from './exact.js';
import type { Facts } from './facts.js';
import type { WorkloadRecord } from './record/record.js';
import type { WorkloadUpdate } from './update.js';

/** The stored record as far as it still describes the running pods. Undefined under another key. */
export function trustedRecord(update: WorkloadUpdate, facts: Facts): WorkloadRecord | undefined {
  const { record, stored } = update;
  const { key, sources, namespace } = facts;
  if (isExactWriteUnrecorded(update, facts)) return recordAtExactWrite(update, facts);
  if (!stored || record?.keyId !== key.id) return undefined;
  const { deployedAt } = stored;
  if (!record.template || deployedAt === 0 || deployedAt > namespace.enabledAt) return record;
  if (isTemplateOf(record.template, key, update, stored)) return record;
  // The workload was deployed while its namespace was not enabled, so its pods have all config until then.
  // Times are whole seconds, so the order of the writes shows what came after the label.
  const isNewer = (source: Source | null | undefined) =>
    (source?.writtenAt || Infinity) > deployedAt ||
    parseInt(source?.version ?? '') > (namespace.resourceVersion ?? Infinity);
  const entries = [...record.entries].filter(([id]) => isNewer(sources.get(id)));
  return {
    ...record,
    entries: new Map(entries),
    cause: [],
  };
}
