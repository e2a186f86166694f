import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import type { SourceObject } from '../base/objects.js';

/** Past this many changed lines, a key is only said to differ. */
const MAX_EDITS = 2000;

/** How one key of a ConfigMap differs between two snapshots. */
export interface KeyDifference {
  source: string;
  key: string;
  change: 'added' | 'removed' | 'changed';
  /** A unified diff. Absent for binary data, and for very many changes. */
  diff?: string;
}

export function diffSnapshots(
  source: string,
  before: SourceObject,
  after: SourceObject,
  labels: [string, string],
): KeyDifference[] {
  const valuesOf = ({ data, binaryData }: SourceObject) =>
    new Map(Object.entries({ ...binaryData, ...data }));
  const [old, current] = [valuesOf(before), valuesOf(after)];
  const binary = new Set(
    [before, after].flatMap(({ binaryData }) => Object.keys(binaryData ?? {})),
  );
  const keys = [...new Set([...old.keys(), ...current.keys()])].filter(
    (key) => old.get(key) !== current.get(key),
  );
  return keys.sort().map((key) => {
    const change = !old.has(key) ? 'added' : current.has(key) ? 'changed' : 'removed';
    const texts = [old.get(key), current.get(key)];
    // Most values have no line break at their end, and a remark on each would be noise.
    const end = texts.some((text) => text?.endsWith('\n')) ? '' : '\n';
    const [from = '', to = ''] = texts.map((text) => (text === undefined ? '' : text + end));
    const name = `${source}:${key}`;
    const options = { maxEditLength: MAX_EDITS, context: 3, headerOptions: FILE_HEADERS_ONLY };
    const diff = binary.has(key)
      ? undefined
      : createTwoFilesPatch(name, name, from, to, ...labels, options);
    return { source, key, change, diff };
  });
}
