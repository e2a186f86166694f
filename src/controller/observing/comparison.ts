// Under `--observe`: logs each change of a source that a workload uses, with the rolls that confighash
// would have made for it and the restarts that others did make.
import { addUp, NO_DIFFERENCE } from '../../changes/report.js';
import type { ChangeOutcome, Comparison } from '../../changes/spec.js';
import { nameOf } from '../../kinds/names.js';
import type { Workload } from '../../kinds/workload.js';
import { describeWaiting } from '../../reporting/waiting.js';
import { WorkloadUpdate } from '../../stamping/update.js';
import { readerId, wholeSeconds, type Entry } from '../changes/entry.js';
import { Sighting } from '../changes/sighting.js';
import type { ChangeStore } from '../changes/store.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { Observed, SourceRead, WorkloadChange, WorkloadView } from '../observed/workload.js';
import { Ledger, type Restart, type Verdict } from './ledger.js';

interface Seen {
  workload: Workload;
  /** The resourceVersion of its last deploy. Its pods have every change from before that. */
  deployed: number;
}

export class ComparisonJob implements Job {
  readonly #seen = new WeakMap<Observed, Seen>();
  readonly #ledgers = new Map<Observed, Ledger<Entry>>();
  #sighting: Sighting | undefined;

  constructor(
    private readonly host: Host,
    private readonly store: ChangeStore,
  ) {}

  onSourceRead(read: SourceRead): void {
    const sighting = new Sighting(read, this.store, this.host.now);
    if (this.store.isListed && sighting.hasOtherValues) this.#sighting = sighting;
  }

  /** Only the shadow changes a stamp. */
  onChange({ observed, isRestamped }: WorkloadChange): void {
    const hasPods = observed.workload.progress.state !== 'empty';
    if (isRestamped) this.#ledgers.get(observed)?.wouldRoll(this.host.now, hasPods);
  }

  onAssessed(view: WorkloadView): void {
    const { id, observed, workload, assessment, update } = view;
    const restart = this.#restartOf(observed);
    // A CronJob, or a Rollout that restarts in place, gets no new template that would show a restart.
    if (!this.store.isListed || assessment?.state === 'left-out' || update.action) return;
    if (restart) this.#ledgerOf(observed).restarted(restart);
    if (this.#sighting) this.#takeSighting(view, this.#sighting);
    const ledger = this.#ledgers.get(observed);
    if (!ledger) return;

    const mayRoll = !assessment || assessment.differences !== undefined;
    if (!mayRoll) ledger.owed = undefined;
    if (ledger.owed && assessment?.waiting)
      this.#note(
        ledger.owed.entry,
        workload,
        `it would wait: ${describeWaiting(assessment.waiting)}`,
      );
    for (const verdict of ledger.judge(this.host.now, mayRoll)) this.#count(workload, verdict);
    const at = ledger.dueAt < Infinity ? ledger.dueAt : undefined;
    this.host.emit({ type: 'timer', timer: { name: 'comparison', workloadId: id }, at });
    if (ledger.isEmpty) this.#ledgers.delete(observed);
  }

  onGone(observed: Observed): void {
    this.#ledgers.delete(observed);
  }

  onIdle(): void {
    this.#sighting = undefined;
  }

  #ledgerOf(observed: Observed): Ledger<Entry> {
    const ledger = this.#ledgers.get(observed) ?? new Ledger<Entry>();
    this.#ledgers.set(observed, ledger);
    return ledger;
  }

  /** How the workload's real pod template has changed since it was last assessed, if it has. */
  #restartOf(observed: Observed): Restart | undefined {
    const { workload } = observed;
    const version = Number(workload.resourceVersion);
    const { workload: old, deployed = version } = this.#seen.get(observed) ?? {};
    const isNewer = old && old.resourceVersion !== workload.resourceVersion;
    const update = isNewer
      ? new WorkloadUpdate(old, workload, this.host.options.settings)
      : undefined;
    this.#seen.set(observed, { workload, deployed: update?.startsPods ? version : deployed });
    const at = this.host.now;
    if (update?.startsPods)
      return {
        kind: update.isDeploy ? 'deploy' : 'restart',
        by: workload.deployedBy ?? 'somebody',
        version,
        at,
      };
    const [, by] = PEER_NAMES.find(([peer]) => old?.marks?.[peer] !== workload.marks?.[peer]) ?? [];
    return isNewer && by ? { kind: 'peer', by, version, at } : undefined;
  }

  #takeSighting(view: WorkloadView, sighting: Sighting): void {
    const { observed, workload } = view;
    if (!sighting.isUsedBy(view)) return;
    const [{ entry }, read] = [sighting, sighting.readBy(view)];
    // A deleted source has no version, and comes after all that was seen so far.
    const version = sighting.version ?? Number(workload.resourceVersion) + 0.5;
    const isOwed = read !== undefined && version > (this.#seen.get(observed)?.deployed ?? 0);
    if (read) entry.addKeys(read.keys);
    this.#ledgerOf(observed).changed({ entry, version, at: this.host.now }, isOwed);
    this.#note(
      entry,
      workload,
      read ? 'it needs no roll of its own for this' : 'it reads none of the changed keys',
    );
  }

  /** Says why a workload would not roll, unless there is more to say of it. */
  #note(entry: Entry, workload: Workload, message: string): void {
    if (entry.readers.get(readerId(workload))?.comparison) return;
    entry.setReader(workload, { outcome: 'NoRoll', message }, this.host.now);
    entry.addComparison({});
    this.store.touch(entry);
  }

  #count(workload: Workload, { entry: known, counts, restart }: Verdict<Entry>): void {
    const entry = known ?? this.#entryForRestart(workload, restart);
    const old = entry.readers.get(readerId(workload));
    const comparison = addUp(old?.comparison ?? NO_DIFFERENCE, counts);
    const [, outcome = 'NoRoll'] = OUTCOME_BY_COUNT.find(([name]) => comparison[name] > 0) ?? [];
    const message = describe(counts, restart) ?? (old?.comparison && old.message);
    entry.setReader(workload, { outcome, message, comparison }, this.host.now);
    entry.addComparison(counts);
    this.store.touch(entry);
  }

  /** A restart that follows no change, as when Wave is installed, is logged as a change of the workload. */
  #entryForRestart(workload: Workload, restart: Restart | undefined): Entry {
    return this.store.open(workload.namespace, {
      source: nameOf(workload),
      time: wholeSeconds(restart?.at ?? this.host.now),
      manager: restart?.by,
      resourceVersion: restart && String(restart.version),
    });
  }
}

const PEER_NAMES = [
  ['reloader', 'Reloader'],
  ['wave', 'Wave'],
] as const;

const OUTCOME_BY_COUNT: [keyof Comparison, ChangeOutcome][] = [
  ['missed', 'Missed'],
  ['needless', 'Needless'],
  ['wouldRoll', 'WouldRoll'],
];

function describe(counts: Partial<Comparison>, restart: Restart | undefined): string | undefined {
  if (counts.missed) return 'nothing restarted it within a minute';
  if (!restart) return undefined;
  return restart.kind === 'peer'
    ? `a mark of ${restart.by} restarted it`
    : `${restart.by} restarted it`;
}
