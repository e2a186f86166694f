import { RECORD, STAMP } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import type { Notes } from './notes-format.js';
import { formatRecord, type WorkloadRecord } from './record.js';
import { templateDigest, type Facts } from './config.js';
import type { WorkloadUpdate } from './update.js';

interface Options {
  /** The record is made for another pod template, so it is written even if it says the same. */
  isRebound?: boolean;
  notes?: () => Notes;
}

/** A record that says the same as the stored one keeps its text, so an upgrade writes to nothing. */
export function serialize(
  update: WorkloadUpdate,
  { key }: Facts,
  draft: WorkloadRecord,
  stamps: Strings,
  { isRebound = false, notes }: Options = {},
): string | undefined {
  const { incoming, stored, record: old } = update;
  const annotation = update.stampNames.find((name) => name !== STAMP && name in stamps);
  const { entries, missing, rolls, unknown } = draft;
  const isEmpty = entries.size + missing.length + rolls.length === 0;
  if (isEmpty && !annotation && !unknown.fields && !unknown.sources) return undefined;
  const format = (record: WorkloadRecord, more: Partial<WorkloadRecord>) =>
    formatRecord({ ...record, notes: undefined, ...more });
  if (old && !isRebound) {
    const { namespace, template } = old;
    const isSame = format(draft, { annotation, namespace, template }) === format(old, {});
    if (isSame) return stored?.annotations[RECORD];
  }
  const template = templateDigest(key, update, incoming);
  const bound = { annotation, namespace: incoming.namespace, template };
  const full = format(draft, { ...bound, notes: notes?.() });
  return Buffer.byteLength(full) <= incoming.room ? full : format(draft, bound);
}
