import {
  readBoolean,
  readExtraSources,
  readSourcePatterns,
  type ExtraSource,
  type SourcePattern,
  type Warn,
} from './annotations.js';
import { matchesGlob } from './glob.js';
import { ENABLED, EXTRA_SOURCES, IGNORE, IGNORE_SOURCES } from './names.js';
import type { Reference } from './references.js';
import {
  matchesPattern,
  readReloader,
  reloaderIgnores,
  reloaderMatches,
  type ReloaderTriggers,
} from './reloader.js';
import type { Settings } from './settings.js';
import { addressOf, SOURCE_KINDS, type Source, type SourceId, type SourceKind } from './source.js';
import type { Watch } from './watch.js';
import { readWave } from './wave.js';
import type { Workload } from './workload.js';

/** The names of a namespace's objects, for the kinds in `Selection.listedKinds`. */
export type Listings = Partial<Record<SourceKind, readonly string[]>>;

/** Why something is not watched. */
export interface LeftOut {
  reason: string;
}

/** What a workload's pod template and annotations ask confighash to watch. */
export class Selection {
  /** Set if the whole workload is left out. */
  readonly leftOut: LeftOut | undefined;
  readonly #references: Map<SourceId, Reference>;
  readonly #ignored: SourcePattern[];
  readonly #extras: ExtraSource[];
  readonly #reloader: Record<SourceKind, ReloaderTriggers> | undefined;
  /** Every reference counts, rather than those that Reloader's triggers pick. */
  readonly #everyReference: boolean;

  constructor(
    private readonly workload: Workload,
    settings: Settings,
    private readonly warn: Warn,
  ) {
    const { annotations } = workload;
    const wave = settings.compat.includes('wave')
      ? readWave(workload, settings.sharedNamespaces, warn)
      : undefined;
    if (settings.compat.includes('reloader')) {
      this.#reloader = {
        configmap: readReloader(workload, 'configmap', warn),
        secret: readReloader(workload, 'secret', warn),
      };
    }
    const triggers = Object.values(this.#reloader ?? {});
    const hasPeer = wave !== undefined || triggers.some((each) => each.present);
    const peerIsOn =
      (wave?.enabled ?? false) ||
      triggers.some((t) => t.auto || t.search || t.names.length + t.patterns.length > 0);

    this.#references = new Map(workload.references.map((each) => [each.id, each]));
    this.#ignored = readSourcePatterns(annotations, IGNORE_SOURCES, warn);
    this.#extras = [...readExtraSources(annotations, EXTRA_SOURCES, warn), ...(wave?.extras ?? [])];
    this.#everyReference = !hasPeer || (wave?.enabled ?? false);
    const reason = whyLeftOut(workload, settings, peerIsOn, warn);
    this.leftOut = reason === undefined ? undefined : { reason };
  }

  /** The kinds whose names must be listed, because a Reloader pattern ranges over them. */
  get listedKinds(): SourceKind[] {
    return SOURCE_KINDS.filter((kind) => this.#reloader?.[kind].patterns.length);
  }

  /** Every source that the workload names or matches, watched or not, sorted. */
  mentioned(listings: Listings): SourceId[] {
    const ids = new Set([...this.#references.keys(), ...this.#extras.map(({ id }) => id)]);
    for (const kind of SOURCE_KINDS) {
      const triggers = this.#reloader?.[kind];
      if (!triggers) continue;
      const matches = (listings[kind] ?? []).filter((name) => matchesPattern(triggers, name));
      for (const name of [...triggers.names, ...matches]) ids.add(`${kind}/${name}`);
    }
    return [...ids].sort();
  }

  /** The sources to read: those that are watched unless the object itself says otherwise. */
  candidates(listings: Listings): SourceId[] {
    return this.mentioned(listings).filter((id) => !('reason' in this.watch(id, undefined)));
  }

  /** How a mentioned source is watched, or why it isn't. `source` is undefined if not yet read. */
  watch(id: SourceId, source: Source | null | undefined): Watch | LeftOut {
    const { kind, name } = addressOf(id, this.workload.namespace);
    const patterns = this.#ignored.filter((pattern) => matchesGlob(pattern.source, id));
    const ignored = patterns.map(({ key }) => key ?? '*');
    const triggers = this.#reloader?.[kind];
    const reason = ignored.includes('*')
      ? `listed in ${IGNORE_SOURCES}`
      : triggers?.excluded.includes(name)
        ? 'excluded by a Reloader annotation'
        : this.marker(id, source ?? null);
    if (reason !== undefined) return { reason };

    const extra = this.#extras.filter((each) => each.id === id).map(({ key }) => key);
    const named = triggers && (triggers.names.includes(name) || matchesPattern(triggers, name));
    const referenced = this.#references.has(id) && this.#followsReference(triggers, source);
    if (!named && !referenced && extra.length === 0) {
      return { reason: 'not selected by its Reloader or Wave annotations' };
    }
    return {
      id,
      reference: this.#references.get(id),
      extra: named || extra.includes('*') ? ['*'] : [...new Set(extra)].sort(),
      ignored: [...new Set(ignored)].sort(),
      matched: !referenced && extra.length === 0,
    };
  }

  /** Whether a source that is gone is still wanted by name, and not merely by a pattern. */
  awaits(id: SourceId): boolean {
    const { kind, name } = addressOf(id, this.workload.namespace);
    const named = this.#references.has(id) || this.#reloader?.[kind].names.includes(name);
    return named === true && !('reason' in this.watch(id, undefined));
  }

  #followsReference(triggers: ReloaderTriggers | undefined, source: Source | null | undefined) {
    if (this.#everyReference || triggers?.auto) return true;
    return (triggers?.search ?? false) && (source === undefined || reloaderMatches(source));
  }

  /** Why the object itself asks to be left out, if it does. */
  marker(id: SourceId, source: Source | null): string | undefined {
    const warn = (message: string) => this.warn(`${message} on ${id}`);
    if (source && readBoolean(source.annotations, IGNORE, warn)) return `marked ${IGNORE}`;
    if (this.#reloader && reloaderIgnores(source)) return 'marked as ignored for Reloader';
    return undefined;
  }
}

function whyLeftOut(workload: Workload, settings: Settings, peerIsOn: boolean, warn: Warn) {
  const enabled = readBoolean(workload.annotations, ENABLED, warn);
  if (readBoolean(workload.annotations, IGNORE, warn)) return `marked ${IGNORE}`;
  if (enabled === false) return `${ENABLED} is "false"`;
  if (enabled ?? peerIsOn) return undefined;
  if (workload.owner !== undefined) return `owned by a ${workload.owner}, and not ${ENABLED}`;
  if (settings.optIn === 'annotated') return 'not annotated, and --opt-in is annotated';
  return undefined;
}
