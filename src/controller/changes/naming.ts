// Names the change in a workload's Events, as in "Change db-7f3a9c: Pod template updated because ...".
import { RECORD } from '../../base/names.js';
import { findChange } from '../../changes/identity.js';
import type { Workload } from '../../kinds/workload.js';
import { parseRefusal, refusedIds } from '../../pinning/refusal.js';
import type { Report } from '../../reporting/events.js';
import { listSome } from '../../reporting/lists.js';
import { isSourceId, sourceKey, type SourceId } from '../../sources/source.js';
import { parseRecord } from '../../stamping/record/record.js';
import type { Following } from './following.js';
import type { ChangeStore } from './store.js';

export function withChangeNames(
  report: Report,
  workload: Workload,
  { store, following }: { store: ChangeStore; following: Following },
): Report {
  const { waiting, history } = parseRecord(workload.annotations[RECORD]) ?? {};
  const open = (id: SourceId) => following.entryOf(workload, sourceKey(id, workload));
  const brought = () =>
    Object.entries(history?.lastRevision?.sources ?? {}).map(([id, { version, keys = [], at }]) =>
      isSourceId(id) && version
        ? findChange(store.of(sourceKey(id, workload)), { version, keys, at })
        : undefined,
    );
  function entries() {
    if (report.deferred) return waiting?.sources.filter(isSourceId).map(open);
    if (report.reason === 'RolledBack')
      return refusedIds(parseRefusal(workload.annotations)).map(open);
    return report.rollout !== undefined || report.reason === 'ConfigChanged'
      ? brought()
      : undefined;
  }
  const names = (entries() ?? []).flatMap((each) => each?.metadata.name ?? []);
  if (names.length === 0) return report;
  return { ...report, message: `Change ${listSome(names)}: ${report.message}` };
}
