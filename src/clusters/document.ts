import {
  Composer,
  CST,
  isAlias,
  isMap,
  isScalar,
  Lexer,
  Parser,
  type ParsedNode,
  type Scalar,
  type YAMLMap,
} from 'yaml';
import { parseJson } from '../base/json.js';
import { Literal, ConfigError, type Fields, type Value } from './value.js';

export const MAX_BYTES = 256 * 1024;
const MAX_TOKENS = 10_000;
export const MAX_DEPTH = 32;

const TOO_DEEP = `the config nests more than ${MAX_DEPTH} levels deep`;
const NOT_YAML = 'the config is not valid YAML';

/** Unquoted words as Kubernetes' parser reads them. */
const NULL = /^(?:|~|null|Null|NULL)$/;
const TRUE = /^(?:y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const NUMBER = /^-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?$/;

/** Parses the documents of one Secret. They share the size limits, which bound the CPU time. */
export class DocumentReader {
  #bytes = 0;
  #tokens = 0;
  readonly #expanded = { nodes: 0, characters: 0 };
  readonly #anchors = new Map<string, ParsedNode>();
  readonly #targets = new Map<ParsedNode, ParsedNode | undefined>();

  yaml(bytes: Uint8Array): Value {
    return this.#parse(this.#decode(bytes));
  }

  /** `JSON.parse` only checks the syntax here, since it rounds numbers and hides duplicate keys. */
  json(bytes: Uint8Array): Value {
    const text = this.#decode(bytes);
    if (parseJson(text) === undefined) throw new ConfigError('the config is not valid JSON');
    // Valid JSON has tabs and newlines only between tokens, where YAML may reject them.
    return this.#parse(text.replace(/[\t\r\n]/g, ' '));
  }

  #decode(bytes: Uint8Array): string {
    this.#bytes += bytes.length;
    if (this.#bytes > MAX_BYTES)
      throw new ConfigError(`the config is over ${MAX_BYTES / 1024} KiB`);
    try {
      return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    } catch {
      throw new ConfigError('the config is not UTF-8');
    }
  }

  #parse(text: string): Value {
    const composer = new Composer({ schema: 'failsafe', uniqueKeys: false });
    const [document, ...others] = composer.compose(this.#tokenize(text), true, text.length);
    if (!document || document.errors.length > 0) throw new ConfigError(NOT_YAML);
    this.#anchors.clear();
    const value = this.#convert(document.contents, 0);
    // A file may end in `---`.
    if (others.some(({ errors, contents }) => errors.length > 0 || this.#convert(contents, 0))) {
      throw new ConfigError('the config has more than one YAML document');
    }
    return value;
  }

  /** Feeds the parser one token at a time, so that it can stop as soon as a limit is passed. */
  *#tokenize(text: string): Generator<CST.Token> {
    const parser = new Parser();
    let previous = '';
    for (const token of new Lexer().lex(text)) {
      // Each line of a scalar costs about as much as a token.
      this.#tokens += token.slice(0, -1).split('\n', MAX_TOKENS).length;
      if (this.#tokens > MAX_TOKENS) {
        throw new ConfigError(`the config has more than ${MAX_TOKENS} tokens`);
      }
      if (previous !== CST.SCALAR) rejectSlowToken(token);
      previous = token;
      for (const parsed of parser.next(token)) {
        if (parsed.type === 'error') throw new ConfigError(NOT_YAML);
        yield parsed;
      }
      // The stack also holds the document and a scalar.
      if (parser.stack.length > MAX_DEPTH + 2) throw new ConfigError(TOO_DEEP);
    }
    yield* parser.end();
  }

  #convert(node: ParsedNode | null, depth: number, aliased = false): Value {
    if (!node) return null;
    if (isAlias(node)) {
      // An anchor's name can be reused, so remember the target from the alias's own position.
      if (!aliased) this.#targets.set(node, this.#anchors.get(node.source));
      const target = this.#targets.get(node);
      if (!target) throw new ConfigError(NOT_YAML);
      return this.#convert(target, depth, true);
    }
    if (aliased) this.#countExpansion(node);
    else if (node.anchor !== undefined) this.#anchors.set(node.anchor, node);
    if (isScalar(node)) return scalar(node);
    if (depth >= MAX_DEPTH) throw new ConfigError(TOO_DEEP);
    if (isMap(node)) return this.#fields(node, depth + 1, aliased);
    return node.items.map((item) => this.#convert(item, depth + 1, aliased));
  }

  #countExpansion(node: ParsedNode): void {
    const expanded = this.#expanded;
    expanded.characters += isScalar(node) ? node.source.length + (node.tag?.length ?? 0) : 0;
    if (++expanded.nodes > MAX_TOKENS || expanded.characters > MAX_BYTES) {
      throw new ConfigError("the config's aliases expand too far");
    }
  }

  /** As in kubectl, a merge overrides the keys before it, and its first map wins. */
  #fields(node: YAMLMap.Parsed, depth: number, aliased: boolean): Fields {
    const fields: Fields = new Map();
    const written = new Set<string>();
    for (const pair of node.items) {
      if (!isScalar(pair.key)) throw new ConfigError('the config has a key that is not text');
      this.#convert(pair.key, depth, aliased);
      const { source: key, type } = pair.key;
      const value = this.#convert(pair.value, depth, aliased);
      if (key === '<<' && type === 'PLAIN') {
        for (const merged of [value].flat().reverse()) {
          if (!(merged instanceof Map)) throw new ConfigError(NOT_YAML);
          for (const [name, each] of merged) fields.set(name, each);
        }
      } else if (written.has(key)) {
        // Parsers disagree on which duplicate wins, and Go's merges the two.
        throw new ConfigError('the config has the same key twice');
      } else {
        written.add(key);
        fields.set(key, value);
      }
    }
    return fields;
  }
}

/** Rejects single tokens that would keep the YAML composer busy for seconds. */
function rejectSlowToken(source: string): void {
  // A %TAG prefix is copied into every tag that uses it.
  if (source.startsWith('%TAG')) throw new ConfigError('the config has a %TAG directive');
  if (!source.startsWith('"') || !source.includes('\\')) return;
  // The composer doesn't stop at the first bad escape, and makes an Error of each.
  CST.resolveAsScalar({ type: 'double-quoted-scalar', offset: 0, indent: 0, source }, true, () => {
    throw new ConfigError(NOT_YAML);
  });
}

function scalar({ source, tag, type }: Scalar.Parsed): Value {
  if (tag === 'tag:yaml.org,2002:str') return source;
  if (tag !== undefined) return new Literal(`!${JSON.stringify([tag, source])}`);
  if (type !== 'PLAIN') return source;
  if (NULL.test(source)) return null;
  if (TRUE.test(source)) return new Literal('true');
  if (FALSE.test(source)) return new Literal('false');
  return NUMBER.test(source) ? new Literal(source) : source;
}
