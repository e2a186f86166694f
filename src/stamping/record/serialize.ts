import { RECORD, STAMP } from '../../base/names.js';
import type { Strings } from '../../base/objects.js';
import type { HashKey } from '../../sources/key.js';
import { templateDigest } from '../config.js';
import type { WorkloadUpdate } from '../update.js';
import type { RecordHistory } from './history.js';
import { formatRecord, type WorkloadRecord } from './record.js';

interface Options {
  /** The record is made for another pod template, so it is written even if it says the same. */
  isForNewTemplate?: boolean;
  history?: () => RecordHistory;
}

/** A record that says the same as the stored one keeps its text, so that an upgrade writes nothing. */
export function serializeRecord(
  update: WorkloadUpdate,
  key: HashKey,
  record: WorkloadRecord,
  stamps: Strings,
  { isForNewTemplate = false, history }: Options = {},
): string | undefined {
  const { incoming, stored, record: old } = update;
  const annotation = update.stampNames.find((name) => name !== STAMP && name in stamps);
  const { entries, missing, rolls, unknown } = record;
  const isEmpty = entries.size + missing.length + rolls.length === 0;
  if (isEmpty && !annotation && !unknown.fields && !unknown.sources) return undefined;

  const plain = { ...record, annotation, history: undefined };
  if (old && !isForNewTemplate) {
    const asBefore = formatRecord({ ...plain, namespace: old.namespace, template: old.template });
    if (asBefore === formatRecord({ ...old, history: undefined }))
      return stored?.annotations[RECORD];
  }
  const template = templateDigest(key, update, incoming);
  const bound = { ...plain, namespace: incoming.namespace, template };
  const full = formatRecord({ ...bound, history: history?.() });
  return Buffer.byteLength(full) <= incoming.room ? full : formatRecord(bound);
}
