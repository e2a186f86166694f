import { quote, readList, type Warn } from '../base/annotations.js';
import { matchesGlob } from '../base/glob.js';
import { isDataKey } from '../base/names.js';
import { ALL_SOURCE_KINDS, isProviderClass } from './kinds.js';
import { isSourceId, type SourceId } from './source.js';

/** One entry of `ignore-sources`: globs over `kind/name` and, optionally, over keys. */
export interface SourcePattern {
  source: string;
  key: string | undefined;
}

const SOURCE_GLOB = new RegExp(`^(?:${ALL_SOURCE_KINDS.join('|')}|\\*)/[-.a-z0-9*]{1,253}$`);

export const isKeyPattern = (text: string) => isDataKey(text.replaceAll('*', 'x'));

/** The annotation that is being parsed, for warnings. */
interface Context {
  annotation: string;
  warn: Warn;
}

export function parseSourcePatterns(text: string, context: Context) {
  return parseEntries(text, context, (source) => SOURCE_GLOB.test(source), isKeyPattern);
}

/** For a list whose entries name no keys. */
export const parseWholeSources = (text: string, context: Context) =>
  parseSourcePatterns(text, context).filter(({ source, key }) => {
    if (key !== undefined)
      context.warn(
        `${context.annotation}: ${quote(`${source}:${key}`)} names a key; name the whole source`,
      );
    return key === undefined;
  });

export const matchesAny = (patterns: readonly SourcePattern[], id: SourceId) =>
  patterns.some(({ source }) => matchesGlob(source, id));

/** One entry of `extra-sources`. The key `*` stands for every key. */
export interface ExtraSource {
  id: SourceId;
  key: string;
}

export function parseExtraSources(text: string, context: Context): ExtraSource[] {
  return parseEntries(
    text,
    context,
    (source) => isSourceId(source) && source.split('/').length === 2 && !isProviderClass(source),
    (key) => key === '*' || isDataKey(key),
  ).map(({ source, key }) => ({ id: source as SourceId, key: key ?? '*' }));
}

function parseEntries(
  text: string,
  { annotation, warn }: Context,
  validSource: (source: string) => boolean,
  validKey: (key: string) => boolean,
): SourcePattern[] {
  return readList({ [annotation]: text }, annotation, warn).flatMap((entry) => {
    const [, kind = '', rest = '', key] = /^([^/]*)(\/[^:]*)(?::(.*))?$/.exec(entry) ?? [];
    const source = kind.toLowerCase() + rest;
    if (validSource(source) && (key === undefined || validKey(key))) return [{ source, key }];
    warn(`${annotation}: ${quote(entry)} is not kind/name[:key]`);
    return [];
  });
}
