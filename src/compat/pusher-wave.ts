import { quote, readList, type Warn } from '../base/annotations.js';
import type { Workload } from '../kinds/workload.js';
import { SOURCE_KINDS } from '../sources/kinds.js';
import type { ExtraSource } from '../sources/lists.js';
import { addressOf, isSourceId } from '../sources/source.js';

export const WAVE = 'wave.pusher.com';

/** Reads Wave's annotations. Undefined if the workload has no `update-on-config-change`. */
export function readWave(
  { annotations, namespace }: Workload,
  sharedNamespaces: readonly string[],
  warn: Warn,
): { enabled: boolean; extras: ExtraSource[] } | undefined {
  const value = annotations[`${WAVE}/update-on-config-change`];
  if (value === undefined) return undefined;
  if (value !== 'true') return { enabled: false, extras: [] };
  const extras = SOURCE_KINDS.flatMap((kind) => {
    const name = `${WAVE}/extra-${kind}s`;
    return readList(annotations, name, warn).flatMap((entry): ExtraSource[] => {
      const id = `${kind}/${entry}`;
      if (!isSourceId(id)) {
        warn(`${name}: ${quote(entry)} is not [namespace/]name`);
        return [];
      }
      const address = addressOf(id, namespace);
      if (address.namespace === namespace) return [{ id: `${kind}/${address.name}`, key: '*' }];
      // Other namespaces must opt in, since the workload's record reveals when their config
      // changes.
      if (sharedNamespaces.includes(address.namespace)) return [{ id, key: '*' }];
      warn(`${name}: ${quote(address.namespace)} is not in --shared-namespaces`);
      return [];
    });
  });
  return { enabled: true, extras };
}
