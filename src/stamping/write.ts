import { isDeepStrictEqual } from 'node:util';
import { RECORD, STAMP } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import type { Settings } from '../base/settings.js';
import { readPeers } from '../compat/peers.js';
import type { Workload } from '../kinds/workload.js';
import type { Dependency } from '../sources/dependency.js';
import type { SourceKind } from '../sources/kinds.js';
import { Selection, type Listings } from '../sources/selection.js';
import { addressOf, type SourceId } from '../sources/source.js';
import { parseRecord, type WorkloadRecord } from './record.js';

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

/** A create or update of a workload: all that can be known of it before any source is read. */
export class Write {
  readonly warnings: string[] = [];
  readonly selection: Selection;
  /** The stored record, under whatever key it was made, unless it was copied from another namespace. */
  readonly record: WorkloadRecord | undefined;
  /** Every name that a stamp may be under, so that renaming the annotation rolls nothing. */
  readonly stampNames: string[];
  /** The write creates the workload or changes its pod template, so pods start anyway. */
  readonly startsPods: boolean;
  #recorded: RecordedDependency[] | undefined;

  constructor(
    readonly stored: Workload | undefined,
    readonly incoming: Workload,
    readonly settings: Settings,
  ) {
    const warn = (message: string) => this.warnings.push(message);
    this.selection = new Selection(incoming, settings, readPeers(incoming, settings, warn), warn);
    const record = parseRecord(stored?.annotations[RECORD]);
    this.record =
      (record?.namespace ?? incoming.namespace) === incoming.namespace ? record : undefined;
    this.stampNames = [...new Set([settings.annotation, record?.annotation ?? STAMP, STAMP])];
    this.startsPods =
      stored !== incoming &&
      (!stored || !isDeepStrictEqual(this.templateOf(stored), this.templateOf(incoming)));
  }

  /** A write that changes nothing. Deciding it shows whether a stored workload is owed a roll. */
  static unchanged(workload: Workload, settings: Settings): Write {
    return new Write(workload, workload, settings);
  }

  /** Whether the outcome is the same whatever the sources hold. */
  get needsNoSources(): boolean {
    return this.selection.leftOut !== undefined || this.incoming.deleting;
  }

  /** Whether it leaves alone the template, the record and every annotation that bears on them. */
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
    return ids.length > MAX_SOURCES ? new TooManySources(ids.length) : ids;
  }

  /** The record's digests, each with the scope that it was taken under. They describe the running pods. */
  recordedDependencies(): RecordedDependency[] {
    return (this.#recorded ??= this.#readRecorded());
  }

  #readRecorded(): RecordedDependency[] {
    if (this.startsPods || !this.record) return [];
    const { namespace, references } = this.incoming;
    const byId = new Map(references.map((reference) => [reference.id, reference]));
    const readable = [namespace, ...this.settings.sharedNamespaces];
    return [...this.record.entries]
      .map(([id, entry]) => ({ ...entry, id, reference: byId.get(id) }))
      .filter(({ reference, extra }) => reference !== undefined || extra.length > 0)
      .filter(({ id }) => readable.includes(addressOf(id, namespace).namespace));
  }

  /** The ways in which it depends on a source: as it is watched now, and as it was recorded. */
  dependenciesOn(id: SourceId): Dependency[] {
    const current = this.selection.dependency(id, undefined);
    const recorded = this.recordedDependencies().filter((each) => each.id === id);
    return 'reason' in current ? recorded : [current, ...recorded];
  }

  /** All that identifies the pod template of a version of the workload, apart from its stamp. */
  templateOf({ templateDigest, templateAnnotations }: Workload): string[] {
    const names = Object.keys(templateAnnotations).filter(
      (name) => !this.stampNames.includes(name),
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
