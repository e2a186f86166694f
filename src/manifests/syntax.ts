import { getHeapStatistics } from 'node:v8';
import {
  Composer,
  Lexer,
  Parser,
  type CST,
  isAlias,
  isMap,
  isScalar,
  parseDocument,
  type Alias,
  type ErrorCode,
  type ParsedNode,
  type Scalar,
  type YAMLMap,
} from 'yaml';
import { isObject, type Json } from '../base/json.js';
import { floatKey, resolvePlain } from './scalars.js';

export const MAX_DEPTH = 200;
export const TOO_DEEP = `it is nested more than ${MAX_DEPTH} levels deep`;

/** A parse error and its position. It never quotes the input, which may be a Secret. */
export class ParseError extends Error {
  constructor(
    message: string,
    readonly offset = 0,
  ) {
    super(message);
  }
}

const MAX_ALIASED_BYTES = 32 * 2 ** 20;

/** The parser keeps the whole document in memory, using up to this much heap for each token. */
const BYTES_PER_TOKEN = 350;

const CAUSES: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a double-quoted string has an unknown escape',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  BAD_SCALAR_START: 'a value that starts with this character needs quotes',
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is wrong, or a value with ": " needs quotes',
  MISSING_CHAR: 'a quote, bracket, comma, colon or space is missing',
  MULTILINE_IMPLICIT_KEY: 'a key has no colon after it',
  RESOURCE_EXHAUSTION: TOO_DEEP,
  TAB_AS_INDENT: 'tabs cannot indent YAML',
};

/** One YAML document, read as kubectl reads it. */
export class YamlDocument {
  readonly root: ParsedNode | null;
  readonly value: Json;
  /** Each alias, with its anchor's node and value. */
  readonly aliases = new Map<Alias.Parsed, { target: ParsedNode; value: Json }>();
  readonly #anchors = new Map<string, { target: ParsedNode; json?: string; height?: number }>();
  #aliasedBytes = 0;
  #deepest = 0;

  constructor(private readonly text: string) {
    const control = text.search(/[^\P{Cc}\t\n\r\x7f-\x9f]/u);
    if (control >= 0) throw new ParseError('it has a control character; use UTF-8', control);
    const composer = new Composer({ schema: 'failsafe', uniqueKeys: false });
    const [document, second] = composer.compose(parse(text), true, text.length);
    const { contents = null, errors: [error] = [] } = document ?? {};
    if (second) throw new ParseError('documents must be separated by ---', second.range[0]);
    if (error) throw new ParseError(CAUSES[error.code] ?? 'it is not valid YAML', error.pos[0]);
    this.root = contents;
    this.value = this.#convert(contents, 0);
  }

  #convert(node: ParsedNode | null, depth: number): Json {
    if (!node) return null;
    if (isAlias(node)) return this.#expand(node, depth);
    this.#checkDepth(depth, node);
    if (node.anchor === undefined) return this.#convertContent(node, depth);
    const anchor = { target: node };
    this.#anchors.set(node.anchor, anchor);
    const deepest = this.#deepest;
    this.#deepest = depth;
    const value = this.#convertContent(node, depth);
    Object.assign(anchor, { json: JSON.stringify(value), height: this.#deepest - depth });
    this.#deepest = Math.max(deepest, this.#deepest);
    return value;
  }

  #checkDepth(depth: number, node: ParsedNode): void {
    if (depth > MAX_DEPTH) throw new ParseError(TOO_DEEP, node.range[0]);
    this.#deepest = Math.max(this.#deepest, depth);
  }

  #convertContent(node: Exclude<ParsedNode, Alias.Parsed>, depth: number): Json {
    if (isMap(node)) return this.#mapping(node, depth + 1);
    if (!isScalar(node)) return node.items.map((item) => this.#convert(item, depth + 1));
    const isQuoted = node.type === 'QUOTE_DOUBLE';
    if (isQuoted)
      node.source = withKeptBreaks(this.text.slice(node.range[0], node.range[1])) ?? node.source;
    const value = scalar(node);
    if (typeof value === 'number' && !Number.isFinite(value)) {
      throw new ParseError('JSON has no infinity or NaN; quote the value', node.range[0]);
    }
    return typeof value === 'bigint' ? Number(value) : value;
  }

  #expand(alias: Alias.Parsed, depth: number): Json {
    const { target, json, height = 0 } = this.#anchors.get(alias.source) ?? {};
    if (!target || json === undefined) {
      const cause =
        'an alias has no finished anchor before it; a value that starts with * needs quotes';
      throw new ParseError(cause, alias.range[0]);
    }
    this.#checkDepth(depth + height, alias);
    this.#aliasedBytes += json.length;
    if (this.#aliasedBytes > MAX_ALIASED_BYTES) {
      throw new ParseError('its aliases expand to more than 32 MiB', alias.range[0]);
    }
    const value = JSON.parse(json) as Json;
    this.aliases.set(alias, { target, value });
    return value;
  }

  /** As in kubectl, the last duplicate key wins, and a `<<` merge overrides the keys before it. */
  #mapping(node: YAMLMap.Parsed, depth: number): Json {
    const entries: [string, Json][] = [];
    for (const pair of node.items) {
      const key = this.#key(pair.key, depth);
      const value = this.#convert(pair.value, depth);
      if (!isMergeKey(pair.key)) entries.push([key, value]);
      else {
        const merged = [value].flat().reverse();
        if (!merged.every(isObject)) throw new ParseError('<< takes maps', pair.key.range[0]);
        for (const entry of merged.flatMap((each) => Object.entries(each))) entries.push(entry);
      }
    }
    return Object.fromEntries(entries);
  }

  #key(node: ParsedNode, depth: number): string {
    const isSimple = isScalar(node) && node.anchor === undefined;
    const key = isSimple ? scalar(node) : this.#convert(node, depth);
    if (typeof key === 'object') {
      const cause = 'a key is null, a map or a list; is this a template that was not rendered?';
      throw new ParseError(cause, node.range[0]);
    }
    return isSimple && typeof key === 'number' ? floatKey(key) : String(key);
  }
}

/** Parses a token at a time, to refuse a document that is too large before memory runs out. */
function* parse(text: string): Generator<CST.Token> {
  const parser = new Parser();
  let allowed = getHeapStatistics().heap_size_limit / BYTES_PER_TOKEN;
  for (const token of new Lexer().lex(text.replace(/\r(?!\n)/g, '\n'))) {
    if (--allowed < 0) {
      throw new ParseError(
        'it is too large; split it, or raise --max-old-space-size in NODE_OPTIONS',
      );
    }
    yield* parser.next(token);
    // The parser stores each item of `[a, b]` under `key` and deletes that field at the `]`, which
    // makes V8 triple the item's size. Storing it under `value` right away avoids that.
    const list = token === ',' ? parser.stack.at(-1) : undefined;
    if (list?.type !== 'flow-collection' || list.start.source !== '[') continue;
    const { start = [], key, sep } = list.items.at(-2) ?? {};
    if (key && sep?.length === 0 && start.every(({ type }) => type !== 'explicit-key-ind')) {
      list.items[list.items.length - 2] = { start, value: key };
    }
  }
  yield* parser.end();
}

export const isMergeKey = (key: ParsedNode) =>
  isScalar(key) && key.type === 'PLAIN' && key.source === '<<';

/** Works around `yaml` reading blank lines after an escaped line break as a space, not as newlines. */
function withKeptBreaks(quoted: string): string | undefined {
  const escaped = quoted.replace(
    /\\(?:\r?\n((?:[ \t]*\r?\n)+)[ \t]*|.)/gs,
    (all, blank?: string) => (blank === undefined ? all : blank.replace(/[^\n]*\n/g, '\\n')),
  );
  return escaped === quoted ? undefined : String(parseDocument(escaped).toJS());
}

function scalar({ source, tag, type }: Scalar.Parsed) {
  if (tag === undefined) return type === 'PLAIN' ? resolvePlain(source) : source;
  if (tag === 'tag:yaml.org,2002:binary') return Buffer.from(source, 'base64').toString();
  return /^tag:yaml.org,2002:(?:int|float|bool|null)$/.test(tag) ? resolvePlain(source) : source;
}
