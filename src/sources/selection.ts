import { readBoolean, type Warn } from '../base/annotations.js';
import { matchesGlob } from '../base/glob.js';
import { IGNORE, IGNORE_SOURCES, SNAPSHOT_OF } from '../base/names.js';
import type { Dependency } from './dependency.js';
import { CSI, SOURCE_KINDS, type SourceKind } from './kinds.js';
import type { ExtraSource, SourcePattern } from './lists.js';
import type { Reference } from './references.js';
import { withoutReloaded } from './reload.js';
import { addressOf, type Source, type SourceAddress, type SourceId } from './source.js';

/** The names of a namespace's objects, for the kinds in `PeerRules.listedKinds`. */
export type Listings = Partial<Record<SourceKind, readonly string[]>>;

/** Why something is not watched. */
export interface LeftOut {
  reason: string;
}

/** What a workload's pod template refers to. */
interface Consumer {
  namespace: string;
  references: readonly Reference[];
  classes?: readonly string[];
}

/** What the workload's policy adds to its references, or takes from them. */
interface Choices {
  ignored: SourcePattern[];
  /** The policy that `ignored` comes from, such as `ConfigPolicy/api`. Undefined for an annotation. */
  ignoredIn?: string;
  extras: ExtraSource[];
  /** The sources whose files the program reloads, and that its pods mount live. */
  reloaded: SourceId[];
  /** Why the whole workload is left out, if it is. */
  leftOut: string | undefined;
  csi: boolean;
}

/** What Reloader's and Wave's annotations ask for one workload, under `--compat`. */
export interface PeerRules {
  /** The annotations turn restarts on, which counts as opting in. */
  enabled: boolean;
  extras: ExtraSource[];
  /** Sources that they name. Those that a pattern matches are found by listing `listedKinds`. */
  named: SourceId[];
  listedKinds: SourceKind[];
  matches(address: SourceAddress): boolean;
  excludes(address: SourceAddress): boolean;
  /** Whether a source counts because pods refer to it. `source` is undefined if not yet read. */
  follows(kind: SourceKind, source: Source | null | undefined): boolean;
  /** Whether the source itself is annotated to be left out. */
  ignores(source: Source | null): boolean;
}

/** What a workload's pod template and annotations ask confighash to watch. */
export class Selection {
  /** Set if the whole workload is left out. */
  readonly leftOut: LeftOut | undefined;
  readonly #references: Map<SourceId, Reference>;
  readonly #ignored: SourcePattern[];
  readonly #ignoredIn: string | undefined;
  readonly #extras: ExtraSource[];
  readonly #reloaded: SourceId[];

  constructor(
    private readonly workload: Consumer,
    { ignored, ignoredIn, extras, reloaded, leftOut, csi }: Choices,
    readonly peers: PeerRules,
    private readonly warn: Warn,
  ) {
    this.#references = new Map(workload.references.map((each) => [each.id, each]));
    this.#ignored = ignored;
    this.#reloaded = reloaded;
    this.#ignoredIn = ignoredIn;
    this.#extras = [...extras, ...peers.extras];
    for (const name of csi ? (workload.classes ?? []) : []) {
      const isAsked =
        peers.follows(CSI, null) ||
        peers.matches({ kind: CSI, namespace: workload.namespace, name });
      if (isAsked) this.#extras.push({ id: `${CSI}/${name}`, key: '*' });
    }
    this.leftOut = leftOut === undefined ? undefined : { reason: leftOut };
  }

  /** Every source that the workload names or matches, watched or not, sorted. */
  mentioned(listings: Listings): SourceId[] {
    const { namespace } = this.workload;
    const matched = SOURCE_KINDS.flatMap((kind) =>
      (listings[kind] ?? [])
        .filter((name) => this.peers.matches({ kind, namespace, name }))
        .map((name): SourceId => `${kind}/${name}`),
    );
    const extras = this.#extras.map(({ id }) => id);
    return [
      ...new Set([...this.#references.keys(), ...extras, ...this.peers.named, ...matched]),
    ].sort();
  }

  /** The sources to read: those that are watched unless the object itself says otherwise. */
  candidates(listings: Listings): SourceId[] {
    return this.mentioned(listings).filter((id) => !('reason' in this.dependency(id, undefined)));
  }

  /** How a mentioned source is watched, or why it isn't. `source` is undefined if not yet read. */
  dependency(id: SourceId, source: Source | null | undefined): Dependency | LeftOut {
    const address = addressOf(id, this.workload.namespace);
    const ignored = this.#ignoredKeys(id);
    const reason = ignored.includes('*')
      ? `listed in ${this.#ignoredIn ?? IGNORE_SOURCES}`
      : this.peers.excludes(address)
        ? 'excluded by a Reloader annotation'
        : this.ignoredBy(id, source ?? null);
    if (reason !== undefined) return { reason };

    const extra = this.#extras.filter((each) => each.id === id).map(({ key }) => key);
    const named = this.peers.matches(address);
    const referenced = this.#references.has(id) && this.peers.follows(address.kind, source);
    if (!named && !referenced && extra.length === 0) {
      return { reason: 'not selected by its Reloader or Wave annotations' };
    }
    const reference = this.#references.get(id);
    // A kubelet never refreshes an immutable source.
    const isReloaded = reference && this.#reloaded.includes(id) && !source?.immutable;
    return {
      id,
      reference: isReloaded ? withoutReloaded(reference) : reference,
      ...(isReloaded && { reloaded: true }),
      extra: (named && !isReloaded) || extra.includes('*') ? ['*'] : [...new Set(extra)].sort(),
      ignored: [...new Set(ignored)].sort(),
      matched: !referenced && extra.length === 0,
    };
  }

  /**
   * Whether a policy leaves the whole source out. An annotation comes with a write that updates the
   * record. A policy doesn't, so it must count even for a source that is still on record.
   */
  isIgnoredByPolicy(id: SourceId): boolean {
    return this.#ignoredIn !== undefined && this.#ignoredKeys(id).includes('*');
  }

  #ignoredKeys(id: SourceId): string[] {
    return this.#ignored
      .filter(({ source }) => matchesGlob(source, id))
      .map(({ key }) => key ?? '*');
  }

  /** Whether a source that is gone is still wanted by name, and not merely by a pattern. */
  isWantedByName(id: SourceId): boolean {
    const named = this.#references.has(id) || this.peers.named.includes(id);
    return named && !('reason' in this.dependency(id, undefined));
  }

  /** Why a source is left out by an annotation on the source itself, if it is. */
  ignoredBy(id: SourceId, source: Source | null): string | undefined {
    const warn = (message: string) => this.warn(`${message} on ${id}`);
    if (source?.annotations[SNAPSHOT_OF] !== undefined) return 'a snapshot';
    if (source && readBoolean(source.annotations, IGNORE, warn)) return `marked ${IGNORE}`;
    if (this.peers.ignores(source)) return 'marked as ignored for Reloader';
    return undefined;
  }
}
