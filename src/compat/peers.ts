import type { Warn } from '../base/annotations.js';
import type { Settings } from '../base/settings.js';
import type { Workload } from '../kinds/workload.js';
import { ALL_SOURCE_KINDS, CSI, SOURCE_KINDS } from '../sources/kinds.js';
import type { PeerRules } from '../sources/selection.js';
import { readWave } from './pusher-wave.js';
import { matchesPattern, readReloader, reloaderIgnores, reloaderMatches } from './reloader.js';

/** Translates Reloader's and Wave's annotations (`--compat`) into rules for which sources to watch. */
export function readPeers(workload: Workload, settings: Settings, warn: Warn): PeerRules {
  const { compat, sharedNamespaces } = settings;
  const wave = compat.includes('wave') ? readWave(workload, sharedNamespaces, warn) : undefined;
  const kinds = !compat.includes('reloader') ? [] : settings.csi ? ALL_SOURCE_KINDS : SOURCE_KINDS;
  const reloader = new Map(kinds.map((kind) => [kind, readReloader(workload, kind, warn)]));
  const triggers = [...reloader.values()];
  // With either tool's annotations, watch only what that tool would have watched.
  const isAnnotated = wave !== undefined || triggers.some(({ present }) => present);
  const followsAll = !isAnnotated || wave?.enabled === true;
  return {
    enabled:
      wave?.enabled === true ||
      triggers.some((t) => t.auto || t.search || t.names.length + t.patterns.length > 0),
    extras: wave?.extras ?? [],
    named: [...reloader].flatMap(([kind, { names }]) =>
      // A SecretProviderClass can't be watched by name: only pods that mount it report changes.
      kind === CSI ? [] : names.map((name) => `${kind}/${name}` as const),
    ),
    listedKinds: kinds.filter((kind) => kind !== CSI && reloader.get(kind)?.patterns.length),
    matches({ kind, name }) {
      const ofKind = reloader.get(kind);
      return ofKind !== undefined && (ofKind.names.includes(name) || matchesPattern(ofKind, name));
    },
    excludes: ({ kind, name }) => reloader.get(kind)?.excluded.includes(name) ?? false,
    follows(kind, source) {
      const { auto = false, search = false } = reloader.get(kind) ?? {};
      return followsAll || auto || (search && (source === undefined || reloaderMatches(source)));
    },
    ignores: (source) => reloader.size > 0 && reloaderIgnores(source),
  };
}
