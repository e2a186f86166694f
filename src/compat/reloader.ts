import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';
import { quote, readList, type Warn } from '../base/annotations.js';
import { isObjectName } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import type { Workload } from '../kinds/workload.js';
import type { SourceKind } from '../sources/kinds.js';
import type { Source } from '../sources/source.js';

export const RELOADER = 'reloader.stakater.com';
export const PAUSE_PERIOD = `deployment.${RELOADER}/pause-period`;

export const ROLLOUT_STRATEGY = `${RELOADER}/rollout-strategy`;

const GO_TRUE = ['1', 't', 'T', 'true', 'True', 'TRUE'];
const MAX_PATTERN_LENGTH = 253;
const MAX_PROGRAM_SIZE = 2000;

/** Reloader's annotations on a workload, for one kind of source. */
export interface ReloaderTriggers {
  /** The workload has a trigger for this kind, even one that is off. */
  present: boolean;
  auto: boolean;
  search: boolean;
  /** The `reload` entries that are plain names. The others are `patterns`. */
  names: string[];
  patterns: RE2JS[];
  excluded: string[];
}

export function readReloader(workload: Workload, kind: SourceKind, warn: Warn): ReloaderTriggers {
  const reload = `${kind}.${RELOADER}/reload`;
  const autos = [`${kind}.${RELOADER}/auto`, `${RELOADER}/auto`];
  const search = `${RELOADER}/search`;
  const hasTrigger = (annotations: Strings) =>
    [reload, ...autos, search].some((name) => annotations[name] !== undefined);
  const from = hasTrigger(workload.annotations)
    ? workload.annotations
    : workload.templateAnnotations;
  const entries = readList(from, reload, warn);
  const isLiteral = (entry: string) => isObjectName(entry) && !entry.includes('.');
  return {
    present: hasTrigger(from),
    auto: autos.some((name) => GO_TRUE.includes(from[name] ?? '')),
    search: from[search] === 'true',
    names: entries.filter(isLiteral),
    patterns: entries
      .filter((entry) => !isLiteral(entry))
      .flatMap((entry) => {
        const pattern = entry.length <= MAX_PATTERN_LENGTH && compiled.memo(entry);
        if (!pattern) warn(`${reload}: ${quote(entry)} is not a usable RE2 pattern`);
        return pattern || [];
      }),
    excluded: readList(
      workload.annotations,
      `${kind}${kind.endsWith('s') ? 'es' : 's'}.exclude.${RELOADER}/reload`,
      warn,
    ),
  };
}

const compiled = new LRUCache<string, RE2JS | false>({
  max: 512,
  memoMethod(entry) {
    try {
      // Reloader adds the anchors without parentheses, so `foo|bar` also matches `foo-x`.
      const pattern = RE2JS.compile(`^${entry}$`);
      return pattern.programSize() <= MAX_PROGRAM_SIZE && pattern;
    } catch {
      return false;
    }
  },
});

/** Patterns never match Helm's release Secrets, which change on every upgrade. */
export function matchesPattern({ patterns }: ReloaderTriggers, name: string): boolean {
  return !name.startsWith('sh.helm.release.') && patterns.some((each) => each.matcher(name).find());
}

export const reloaderIgnores = (source: Source | null) =>
  source?.annotations[`${RELOADER}/ignore`] === 'true';

export const reloaderMatches = (source: Source | null) =>
  source?.annotations[`${RELOADER}/match`] === 'true';
