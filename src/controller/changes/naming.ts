// Names the log's entries in notices, and in Events such as "Change db-7f3a9c: Pod template updated".
import { unixTime } from '../../base/duration.js';
import { RECORD } from '../../base/names.js';
import { findChange } from '../../changes/identity.js';
import type { Workload } from '../../kinds/workload.js';
import { parseRefusal, refusedIds } from '../../pinning/refusal.js';
import type { Report } from '../../reporting/events.js';
import { listSome } from '../../reporting/lists.js';
import { addressKey, isSourceId, sourceKey, type SourceId } from '../../sources/source.js';
import { parseRecord } from '../../stamping/record/record.js';
import type { SourceChange } from '../../status/history.js';
import type { Effect } from '../messages.js';
import type { Following } from './following.js';
import type { ChangeStore } from './store.js';

interface Log {
  store: ChangeStore;
  following: Following;
}

export function nameChangesIn(effect: Effect, log: Log): void {
  if (effect.type === 'report') effect.report = namedReport(effect.report, effect.workload, log);
  if (effect.type !== 'notify') return;
  const named = (source: SourceChange): SourceChange => {
    const { version, keys, time } = source;
    const write = version && { version, keys, at: unixTime(time) || undefined };
    const change = write
      ? findChange(log.store.of(addressKey(source)), write)?.metadata.name
      : undefined;
    return { ...source, change };
  };
  effect.notice = { ...effect.notice, sources: effect.notice.sources.map(named) };
}

function namedReport(report: Report, workload: Workload, { store, following }: Log): Report {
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
