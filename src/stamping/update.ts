import { isDeepStrictEqual } from 'node:util';
import type { Warn } from '../base/annotations.js';
import { SPARED_BY_FLUX } from '../base/flux.js';
import { PINS, RECORD, RESTARTED_AT, STAMP } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import type { Settings } from '../base/settings.js';
import { readPeers } from '../compat/peers.js';
import type { Workload } from '../kinds/workload.js';
import {
  asReferenced,
  coversReferences,
  ownerName,
  pinnedIds,
  snapshotId,
  validPins,
  type Pins,
  type SnapshotNames,
} from '../pinning/pins.js';
import type { RefusalCopy } from '../pinning/refusal-copy.js';
import { movedTo, parseRefusal, refusedPins, type Refusal } from '../pinning/refusal.js';
import { matchesAny } from '../sources/lists.js';
import { hasRefreshedFiles, withoutReloaded } from '../sources/reload.js';
import { isPolicy, NOTHING_INHERITED, type Inherited } from '../policy/config-policy.js';
import type { WatchPolicy } from '../policy/policy.js';
import { resolveWatchPolicy, whyLeftOut } from '../policy/resolve.js';
import type { Dependency } from '../sources/dependency.js';
import { isProviderClass, type SourceKind } from '../sources/kinds.js';
import { Selection, type Listings } from '../sources/selection.js';
import { addressOf, type SourceId } from '../sources/source.js';
import { actionOf, type Action } from './action.js';
import { parseRecord, type WorkloadRecord } from './record/record.js';

const MAX_SOURCES = 1000;

export class TooManySources extends Error {
  constructor(count: number) {
    super(`${count} sources, over the limit of ${MAX_SOURCES}`);
  }
}

/** A source as the record watched it. */
export interface RecordedDependency extends Dependency {
  digest: string;
}

/** `mounted` are the pins of its pods. A snapshot never changes, so there is nothing to reload in one. */
function selectionOf(
  workload: Workload,
  mounted: (Pins | undefined)[],
  policy: WatchPolicy,
  settings: Settings,
  warn: Warn,
) {
  const peers = readPeers(workload, settings, warn);
  for (const name of workload.removedByFlux ?? [])
    warn(`Flux will remove ${name}; set it in Git, or with ${SPARED_BY_FLUX}`);
  const choices = {
    ignored: policy.ignoreSources.value,
    ignoredIn: isPolicy(policy.ignoreSources.from) ? policy.ignoreSources.from : undefined,
    extras: policy.extraSources.value,
    reloaded: reloadedSources(workload, policy, warn).filter((id) =>
      mounted.every((pins) => pins?.sources[id] === undefined),
    ),
    leftOut: whyLeftOut(workload, policy, settings, peers.enabled),
    csi: settings.csi,
  };
  return new Selection(workload, choices, peers, warn);
}

/** The sources that the workload says it reloads, as far as a kubelet refreshes them. */
function reloadedSources({ references }: Workload, { reloadSources }: WatchPolicy, warn: Warn) {
  const asked = references.filter(({ id }) => matchesAny(reloadSources.value, id));
  const isNamed = (id: SourceId) => reloadSources.value.some(({ source }) => source === id);
  for (const { id } of asked.filter((each) => !hasRefreshedFiles(each)))
    if (reloadSources.isOwn && isNamed(id))
      warn(`${id} still rolls, since variables and subPath mounts are never refreshed`);
  return asked.filter(hasRefreshedFiles).map(({ id }) => id);
}

/** The settings that a policy can give, and that bear on what is watched. */
const FROM_POLICIES = ['ignoreSources', 'reloadSources'] as const;

/** A create or update of a workload: all that can be known of it before any source is read. */
export class WorkloadUpdate {
  readonly warnings: string[] = [];
  readonly selection: Selection;
  /** The stored record, under whatever key it was made, unless it was copied from another namespace. */
  readonly record: WorkloadRecord | undefined;
  /** Every name that a stamp may be under, so that renaming the annotation rolls nothing. */
  readonly stampNames: string[];
  /** The write creates the workload or changes its pod template, so pods start anyway. */
  readonly startsPods: boolean;
  /** The pins of the stored and the incoming pod template, and those for a rollback, unless they are void. */
  readonly pins: Pins | undefined;
  readonly sentPins: Pins | undefined;
  readonly backPins: Pins | undefined;
  /** Snapshots of the config that its unpinned pods run, as a way back from its first roll. */
  readonly baseline: Pins | undefined;
  /** The stored refusal. A workload that is restored from a backup brings its own. */
  readonly refusal: Refusal | undefined;
  /** The snapshots that those pins name, each with the source that it is a copy of. */
  readonly snapshots: ReadonlyMap<SourceId, SourceId>;
  /** What a change does in place of a new stamp. */
  readonly action: Action | undefined;
  readonly #policy: WatchPolicy;
  #recorded: RecordedDependency[] | undefined;

  constructor(
    readonly stored: Workload | undefined,
    readonly incoming: Workload,
    readonly settings: Settings,
    /** For a create: what a deleted workload of the same name has left on its snapshots. */
    private readonly orphaned?: RefusalCopy,
    inherited = NOTHING_INHERITED,
  ) {
    const warn = (message: string) => this.warnings.push(message);
    const policy = resolveWatchPolicy(incoming, inherited, settings, warn);
    this.#policy = policy;
    this.action = actionOf(incoming, stored, policy);
    const record = parseRecord(stored?.annotations[RECORD]);
    this.record =
      (record?.namespace ?? incoming.namespace) === incoming.namespace ? record : undefined;
    this.stampNames = [...new Set([settings.annotation, record?.annotation ?? STAMP, STAMP])];
    this.startsPods =
      stored !== incoming &&
      (!stored ||
        !isDeepStrictEqual(this.templateIdentity(stored), this.templateIdentity(incoming)));

    const own = (pins: Pins | undefined) => (pins?.of === ownerName(incoming) ? pins : undefined);
    const usable = (pins: Pins | undefined) =>
      pins && coversReferences(pins, incoming.references) ? own(pins) : undefined;
    const pinsOn = (workload: Workload) =>
      own(validPins(workload.templateAnnotations, workload.references));
    this.pins = stored && pinsOn(stored);
    this.sentPins = stored === incoming ? this.pins : (pinsOn(incoming) ?? usable(orphaned?.pins));
    this.selection = selectionOf(incoming, [this.pins, this.sentPins], policy, settings, warn);
    this.backPins = this.pins && usable(this.record?.back);
    this.baseline = unlessCovered(usable(this.record?.baseline), this.pins);
    this.refusal = refusalOn(stored ?? incoming, orphaned);
    this.snapshots = snapshotsOf([
      this.pins,
      this.sentPins,
      this.backPins,
      this.baseline,
      refusedPins(this.refusal),
    ]);
  }

  /** A write that changes nothing. Deciding it shows whether a stored workload is owed a roll. */
  static unchanged(workload: Workload, settings: Settings): WorkloadUpdate {
    return new WorkloadUpdate(workload, workload, settings);
  }

  /** The same write under its namespace's policies, which can leave sources out. Ask before reading any. */
  under(inherited: Inherited | undefined): WorkloadUpdate {
    const old = this.#policy;
    if (!inherited) return this;
    if (!inherited.policies?.length && !FROM_POLICIES.some((name) => isPolicy(old[name].from)))
      return this;
    const { stored, incoming, settings, orphaned } = this;
    const now = resolveWatchPolicy(incoming, inherited, settings, () => undefined);
    const isSame = (name: keyof WatchPolicy) =>
      now[name].from === old[name].from && now[name].text === old[name].text;
    if (FROM_POLICIES.every(isSame)) return this;
    const update = new WorkloadUpdate(stored, incoming, settings, orphaned, inherited);
    update.warnings.push(...this.warnings.filter((each) => !update.warnings.includes(each)));
    return update;
  }

  /** Whether a new revision leaves this source unpinned, so that its pods can reload it. */
  reloads(id: SourceId): boolean {
    return reloadedSources(this.incoming, this.#policy, () => undefined).includes(id);
  }

  /** Whether the outcome is the same whatever the sources hold. */
  get needsNoSources(): boolean {
    return this.selection.leftOut !== undefined || this.incoming.deleting;
  }

  /** Whether the write leaves alone the template, the record and every annotation that bears on them. */
  get changesNothing(): boolean {
    const relevant = ({ annotations, templateAnnotations, owner }: Workload) => [
      annotations,
      templateAnnotations,
      owner,
    ];
    return (
      !this.startsPods &&
      isDeepStrictEqual(relevant(this.stored ?? this.incoming), relevant(this.incoming))
    );
  }

  /** Whether the write changes the pod template in another way than `kubectl rollout restart` does. */
  get isDeploy(): boolean {
    const [before, after] = [this.stored, this.incoming].map(
      (each) => each && this.templateIdentity(each, RESTARTED_AT),
    );
    return this.startsPods && !isDeepStrictEqual(before, after);
  }

  get listedKinds(): SourceKind[] {
    return this.needsNoSources ? [] : this.selection.peers.listedKinds;
  }

  /** The sources that `decide` needs. Throws if there are more than MAX_SOURCES. */
  sourcesToRead(listings: Listings = {}): SourceId[] {
    const ids = this.sourcesOrExcess(listings);
    if (ids instanceof TooManySources) throw ids;
    return ids;
  }

  sourcesOrExcess(listings: Listings = {}): SourceId[] | TooManySources {
    if (this.needsNoSources) return [];
    const recorded = this.recordedDependencies().map(({ id }) => id);
    const ids = [...new Set([...this.selection.candidates(listings), ...recorded])];
    if (ids.length > MAX_SOURCES) return new TooManySources(ids.length);
    return this.snapshots.size > 0 ? [...new Set([...ids, ...this.snapshots.keys()])] : ids;
  }

  /** The record's digests, each with the scope that it was taken under. They describe the running pods. */
  recordedDependencies(): RecordedDependency[] {
    return (this.#recorded ??=
      this.startsPods || !this.record ? [] : this.dependenciesIn(this.record));
  }

  dependenciesIn({ entries }: Pick<WorkloadRecord, 'entries'>): RecordedDependency[] {
    if (this.#recorded && entries === this.record?.entries) return this.#recorded;
    const { namespace, references } = this.incoming;
    const byId = new Map(references.map((reference) => [reference.id, reference]));
    const readable = [namespace, ...this.settings.sharedNamespaces];
    return [...entries]
      .map(([id, entry]) => {
        const whole = byId.get(id);
        return {
          ...entry,
          id,
          reference: whole && entry.reloaded ? withoutReloaded(whole) : whole,
        };
      })
      .filter(({ reference, extra }) => reference !== undefined || extra.length > 0)
      .filter(({ id }) => !this.selection.isIgnoredByPolicy(id))
      .filter(({ id }) => this.settings.csi || !isProviderClass(id))
      .filter(({ id }) => readable.includes(addressOf(id, namespace).namespace));
  }

  /** The ways in which the workload depends on a source or its snapshot: as watched now, as recorded, and as pinned. */
  dependenciesOn(read: SourceId): Dependency[] {
    const id = this.snapshots.get(read) ?? read;
    const isPinned = this.pins?.sources[id] !== undefined;
    const pinned = isPinned
      ? this.incoming.references.filter((each) => each.id === id).map(asReferenced)
      : [];
    const current = this.selection.dependency(id, undefined);
    const recorded = this.recordedDependencies().filter((each) => each.id === id);
    return [...('reason' in current ? [] : [current]), ...recorded, ...pinned];
  }

  /** All that identifies the pod template of a version of the workload, apart from its stamp and pins. */
  templateIdentity({ templateDigest, templateAnnotations }: Workload, except?: string): string[] {
    const names = Object.keys(templateAnnotations).filter(
      (name) => !this.stampNames.includes(name) && name !== PINS && name !== except,
    );
    return [
      templateDigest,
      ...names.sort().flatMap((name) => [name, templateAnnotations[name] ?? '']),
    ];
  }

  /** The stamps on a version of the workload, by annotation name. */
  stampsOn(workload: Workload | undefined): Strings {
    const annotations = Object.entries(workload?.templateAnnotations ?? {});
    return Object.fromEntries(annotations.filter(([name]) => this.stampNames.includes(name)));
  }
}

const snapshotsOf = (all: (SnapshotNames | undefined)[]) =>
  new Map(
    all.flatMap((pins) =>
      pinnedIds(pins).map((id) => [snapshotId(pins?.sources[id] ?? ''), id] as const),
    ),
  );

/** A baseline is of no more use once the pod template pins all of its sources. */
const unlessCovered = (baseline: Pins | undefined, pins: Pins | undefined) =>
  pinnedIds(baseline).some((id) => pins?.sources[id] === undefined) ? baseline : undefined;

function refusalOn({ annotations, namespace }: Workload, orphaned: RefusalCopy | undefined) {
  const refusal = parseRefusal(annotations);
  if (!refusal) return movedTo(namespace, orphaned?.namespace, orphaned?.refusal);
  return movedTo(namespace, parseRecord(annotations[RECORD])?.namespace, refusal);
}
