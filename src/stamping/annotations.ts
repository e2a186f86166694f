import { isDataKey } from './names.js';
import type { Strings } from './objects.js';
import { isSourceId, type SourceId } from './source.js';

/** Receives each problem with an annotation. Parsers report and carry on; they never throw. */
export type Warn = (message: string) => void;

export const MAX_ENTRIES = 256;

/** Users' text, made short and printable enough for an admission warning. */
export function quote(text: string): string {
  const printable = text.slice(0, 30).replace(/[^ -~]/g, '?');
  return `"${printable}${text.length > 30 ? '...' : ''}"`;
}

export function readBoolean(annotations: Strings, name: string, warn: Warn): boolean | undefined {
  const value = annotations[name];
  if (value === undefined) return undefined;
  if (value === 'true' || value === 'false') return value === 'true';
  warn(`${name}: ${quote(value)} is neither "true" nor "false"`);
  return undefined;
}

export function readList(annotations: Strings, name: string, warn: Warn): string[] {
  const entries = (annotations[name]?.split(',') ?? []).map((each) => each.trim()).filter(Boolean);
  if (entries.length > MAX_ENTRIES) warn(`${name}: only the first ${MAX_ENTRIES} entries count`);
  return entries.slice(0, MAX_ENTRIES);
}

/** One entry of `ignore-sources`: globs over `kind/name` and, optionally, over keys. */
export interface SourcePattern {
  source: string;
  key: string | undefined;
}

export const isKeyPattern = (text: string) => isDataKey(text.replaceAll('*', 'x'));

export function readSourcePatterns(annotations: Strings, name: string, warn: Warn) {
  return readEntries(
    annotations,
    name,
    warn,
    (source) => /^(?:configmap|secret|\*)\/[-.a-z0-9*]{1,253}$/.test(source),
    isKeyPattern,
  );
}

/** One entry of `extra-sources`. The key `*` stands for every key. */
export interface ExtraSource {
  id: SourceId;
  key: string;
}

export function readExtraSources(annotations: Strings, name: string, warn: Warn): ExtraSource[] {
  return readEntries(
    annotations,
    name,
    warn,
    (source) => isSourceId(source) && source.split('/').length === 2,
    (key) => key === '*' || isDataKey(key),
  ).map(({ source, key }) => ({ id: source as SourceId, key: key ?? '*' }));
}

function readEntries(
  annotations: Strings,
  name: string,
  warn: Warn,
  validSource: (source: string) => boolean,
  validKey: (key: string) => boolean,
): SourcePattern[] {
  return readList(annotations, name, warn).flatMap((entry) => {
    const [, kind = '', rest = '', key] = /^([^/]*)(\/[^:]*)(?::(.*))?$/.exec(entry) ?? [];
    const source = kind.toLowerCase() + rest;
    if (validSource(source) && (key === undefined || validKey(key))) return [{ source, key }];
    warn(`${name}: ${quote(entry)} is not kind/name[:key]`);
    return [];
  });
}
