// Emits the Events for what has been done to a workload: it rolled, waits, or was rolled back. They
// come from the watch, since the webhook doesn't know whether a write that it admitted was stored.
import type { Workload } from '../../kinds/workload.js';
import {
  immutableReplaced,
  reportsBetween,
  rollReport,
  type Report,
} from '../../reporting/events.js';
import { abortEnded, rollEndsAbort, stepsAdvice } from '../../reporting/argo-rollouts.js';
import { podStuck } from '../../reporting/pod-events.js';
import { rollbackReport, whyItFailed } from '../../reporting/rollout-events.js';
import { isSourceId, sourceKey, type Source } from '../../sources/source.js';
import type { WorkloadUpdate } from '../../stamping/update.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import { keysBetween } from '../observed/assess.js';
import type { Cluster } from '../observed/cluster.js';
import type { Observed, WorkloadChange, WorkloadView } from '../observed/workload.js';
import { looksAfterPods } from '../eviction/choose.js';
import { waveRolloutOf } from '../../pacing/wave-rollout.js';
import { isKnownAs } from '../waves/names.js';
import { newlyRefused } from './refusals.js';

/** How long ConfigChanged waits for the source's own watch event, which can come after the workload's. */
const WAIT_FOR_KEYS_MS = 2000;

/** A roll whose Event waits until the changed keys can be named. */
interface PendingRoll extends Pick<WorkloadChange, 'before' | 'after'> {
  /** Each source as it was before the change, as far as this leader has seen it. */
  previous: Map<string, Source | null | undefined>;
  /** The rollout before it had not ended, so the pods try out the keys of both. */
  isOnTopOfAnother: boolean;
  until: number;
}

/** What the Events need to remember of a workload whose rollout for config has not ended. */
interface Unfinished {
  /** Why it has failed, if it has. */
  failure: string;
  rollsBack: boolean;
  hasFailed: boolean;
  looksAfterPods: boolean;
}

export class RollEventsJob implements Job {
  readonly #pending = new Map<string, PendingRoll>();
  readonly #unfinished = new Map<string, Unfinished>();

  constructor(
    private readonly host: Host,
    private readonly cluster: Cluster,
  ) {}

  isPending(id: string): boolean {
    return this.#pending.has(id);
  }

  onChange(change: WorkloadChange): void {
    const { observed, before, after, isRestamped, isNewRevision } = change;
    if (isNewRevision) this.#reportRoll(observed);
    this.#reportRefusal(change);
    const { record } = after;
    if (!record || !change.isRecordRewritten) return;
    if (isRestamped && record.cause.length > 0) {
      this.#awaitKeys(change);
      if (rollEndsAbort(before)) this.#emit(observed.workload, abortEnded(observed.workload));
    }
    for (const report of reportsBetween(before.record, record)) {
      const isQuiet =
        report.deferred === 'halted' &&
        record.waiting?.kept !== undefined &&
        this.#isRolledBack(after, record.waiting.by);
      this.#emit(observed.workload, isQuiet ? { ...report, isQuiet } : report);
    }
  }

  onAssessed(view: WorkloadView): void {
    const { id, observed, workload, assessment, update, rollout } = view;
    // A new leader doesn't repeat what the last one has reported.
    const isCreated = view.isFirst && this.cluster.isListed;
    if (isCreated && update.record && this.cluster.isEnabled(workload.namespace))
      for (const report of reportsBetween(undefined, update.record)) this.#emit(workload, report);

    const isCaughtUp = assessment !== undefined && !assessment.differences;
    if (isCaughtUp || this.host.now >= (this.#pending.get(id)?.until ?? Infinity))
      this.#reportRoll(observed);

    const wave = waveRolloutOf(workload, update.record, rollout);
    if (rollout.phase === 'failed' || (wave && !wave.ended)) {
      const rollsBack = view.rollback !== undefined;
      this.#unfinished.set(id, {
        failure: whyItFailed(rollout),
        rollsBack,
        hasFailed: rollout.phase === 'failed',
        looksAfterPods: looksAfterPods(view),
      });
    } else this.#unfinished.delete(id);
  }

  onGone(observed: Observed): void {
    this.#reportRoll(observed);
    this.#unfinished.delete(observed.id);
  }

  #emit(workload: Workload, report: Report): void {
    this.host.emit({ type: 'report', workload, report });
  }

  #awaitKeys({ observed, before, after }: WorkloadChange): void {
    const { id, workload, previousSources } = observed;
    const previous = new Map(
      before.recordedDependencies().map((dependency) => {
        const key = sourceKey(dependency.id, workload);
        const known = previousSources?.get(key);
        return [key, known === undefined ? this.cluster.sources.source(key) : known];
      }),
    );
    const unfinished = this.#unfinished.get(id);
    const until = this.host.now + WAIT_FOR_KEYS_MS;
    this.#pending.set(id, { before, after, previous, isOnTopOfAnother: !!unfinished, until });
    this.host.emit({ type: 'timer', timer: { name: 'roll-event', workloadId: id }, at: until });
    // Without a look at the pods, the workload's status is all there is to go by.
    const { stuckPod } = before.incoming.progress;
    if (stuckPod && unfinished && !unfinished.looksAfterPods)
      this.#emit(workload, podStuck(workload, stuckPod, 'stuck'));
  }

  #reportRoll({ id, assessment }: Observed): void {
    const roll = this.#pending.get(id);
    if (!roll) return;
    this.#pending.delete(id);
    const { before, after, previous } = roll;
    const { sources } = this.cluster;
    const workload = after.incoming;
    const changes = (after.record?.cause ?? []).filter(isSourceId).map((source) => {
      const key = sourceKey(source, workload);
      const [old, current = null] = [previous.get(key), sources.source(key)];
      const recorded = before.recordedDependencies().find((each) => each.id === source);
      // The keys can be named only once the leader has read the very content that the roll brought.
      const isRead = recorded && assessment && !assessment.differences?.has(key);
      const keys =
        (isRead && keysBetween(sources.key, workload.namespace, recorded, old, current)) || [];
      return { source, key, keys, isImmutable: old?.immutable || current?.immutable };
    });
    if (!roll.isOnTopOfAnother) {
      const known = changes.filter(({ keys }) => keys.length > 0);
      this.host.send({ type: 'keys-rolled', id, keys: new Map(known.map((c) => [c.key, c.keys])) });
    }
    const isAdoption = wasAdoption(roll);
    const causes = changes.map(({ source, keys }): [string, string[]] => [source, keys]);
    this.#emit(workload, rollReport(causes, isAdoption, after));
    for (const { source, isImmutable } of changes)
      if (isImmutable && !isAdoption) this.#emit(workload, immutableReplaced(source));
  }

  /** One Event for a new refusal: what failed, what was done, and how many others are spared. */
  #reportRefusal(change: WorkloadChange): void {
    const { observed, before, after } = change;
    const { workload } = observed;
    const refused = newlyRefused(change);
    if (refused.length === 0) return;
    const spared = refused.flatMap(([id]) => {
      const key = sourceKey(id, workload);
      return this.cluster.sources
        .consumersOf(key)
        .filter((other) => other !== observed)
        .filter(({ assessment }) => assessment?.differences?.get(key)?.isRefused === false);
    });
    const failure = this.#unfinished.get(observed.id)?.failure ?? 'the rollout did not complete';
    const cause = after.refusal?.failed && failure;
    const steps = change.isNewRevision ? stepsAdvice(before.incoming) : undefined;
    const others = new Set(spared).size;
    this.#emit(workload, rollbackReport(workload, refused, { failure: cause, others, steps }));
  }

  /** Whether the workload named `by` is rolled back, so that its own Event covers those that are safely halted. */
  #isRolledBack(halted: WorkloadUpdate, by: string | undefined): boolean {
    return halted
      .recordedDependencies()
      .flatMap(({ id }) => this.cluster.sources.consumersOf(sourceKey(id, halted.incoming)))
      .filter((each) => isKnownAs(each, by ?? '', this.cluster.sources.key))
      .some(({ id, assessment }) => {
        const { hasFailed, rollsBack } = this.#unfinished.get(id) ?? {};
        return hasFailed ? rollsBack : assessment?.refused;
      });
  }
}

const wasAdoption = ({ before, after }: PendingRoll) =>
  (after.settings.adopt === 'restart' && before.record?.keyId !== after.record?.keyId) ||
  before.record?.waiting?.adopt === true;
