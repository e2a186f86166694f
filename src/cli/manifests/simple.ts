/**
 * The YAML that most manifests keep to: block maps and lists, scalars with the common escapes, and `|` blocks. The
 * full parser takes longer over a release's manifests than all the rest of a `diff`, so it gets only
 * the documents that this declines. A fuzz test holds the two to the same answers.
 */
import type { Json, JsonObject } from '../../drift/json.js';
import { resolvePlain } from './scalars.js';

const UNUSUAL = /[^\n\t\x20-\x7e\xa1-\ufffd]|[^\S\n\t ]/;
const KEY = /^([\w/.][\w/.-]{0,500}):(?: +|$)/;
const COMMENT = '(?: +#.*| *)$';
const START = new RegExp(`^---${COMMENT}`);
const FIXED = new RegExp(String.raw`^(?:(\{\}|\[\])|'([^']*)'|(\|-?))${COMMENT}`);
const END = new RegExp(`^${COMMENT}`);
const ESCAPES: Record<string, string> = { n: '\n', t: '\t', '"': '"', '\\': '\\', ' ': ' ' };
const PLAIN_START = /^(?:[\w/.$(+=~^\\]|-\S)/;
const MAX_INDENT = 100;

class Declined extends Error {}

/** Undefined if the document needs the full parser, which also finds what is wrong with it. */
export function readSimple(text: string): Json | undefined {
  const unix = text.replaceAll('\r\n', '\n');
  if (UNUSUAL.test(unix)) return undefined;
  try {
    return new Reader(unix.split('\n')).document();
  } catch (error) {
    if (error instanceof Declined) return undefined;
    throw error;
  }
}

const indentOf = (line: string) => line.search(/[^ ]/);
const isItem = (line: string, at: number) => line[at] === '-' && (line[at + 1] ?? ' ') === ' ';

class Reader {
  #row = 0;

  constructor(private readonly lines: string[]) {}

  document(): Json {
    if (START.test(this.#line)) this.#row++;
    const value = this.#next() < 0 ? null : this.#collection(this.#next());
    if (this.#next() >= 0) throw new Declined();
    return value;
  }

  get #line(): string {
    return this.lines[this.#row] ?? '';
  }

  /** Moves to the next line that holds something, and gives its indentation, or -1 at the end. */
  #next(): number {
    for (; this.#row < this.lines.length; this.#row++) {
      const line = this.#line;
      const indent = indentOf(line);
      if (indent >= 0 && line[indent] !== '#') return indent;
    }
    return -1;
  }

  #collection(indent: number): Json {
    if (indent > MAX_INDENT) throw new Declined();
    return isItem(this.#line, indent) ? this.#list(indent) : this.#map(indent);
  }

  #map(indent: number): JsonObject {
    const map: JsonObject = {};
    while (this.#next() === indent) {
      const line = this.#line;
      const match = KEY.exec(line.slice(indent));
      const key = match?.[1];
      if (!match || !key || key === '__proto__' || resolvePlain(key) !== key) throw new Declined();
      map[key] = this.#value(line.slice(indent + match[0].length), indent, true);
    }
    return map;
  }

  #list(indent: number): Json[] {
    const list: Json[] = [];
    while (this.#next() === indent && isItem(this.#line, indent)) {
      const line = ' '.repeat(indent + 1) + this.#line.slice(indent + 1);
      const start = indentOf(line);
      const rest = start < 0 ? '' : line.slice(start);
      this.lines[this.#row] = line;
      list.push(KEY.test(rest) ? this.#collection(start) : this.#value(rest, indent, false));
    }
    return list;
  }

  /** The value that starts with the rest of the current line. */
  #value(rest: string, indent: number, inMap: boolean): Json {
    this.#row++;
    if (rest === '' || rest.startsWith('#')) {
      const below = this.#next();
      const isNested = below > indent || (inMap && below === indent && isItem(this.#line, below));
      return isNested ? this.#collection(below) : null;
    }
    if (PLAIN_START.test(rest)) return this.#plain(rest, indent);
    if (rest.startsWith('"')) return this.#quoted(rest.slice(1), indent);
    const [, json, quoted, block] = FIXED.exec(rest) ?? [];
    if (json) return JSON.parse(json) as Json;
    if (block) return this.#block(indent) + (block === '|' ? '\n' : '');
    if (quoted === undefined) throw new Declined();
    return quoted;
  }

  /** A line break in double quotes is a space, or nothing after a backslash. */
  #quoted(first: string, indent: number): string {
    let text = '';
    for (
      let line = first;
      !line.includes('\t');
      line = this.lines[this.#row++]?.trimStart() ?? ''
    ) {
      let [from, gap] = [0, ' '];
      for (const { 0: token, index } of line.matchAll(/"|\\.?/g)) {
        text += line.slice(from, index);
        from = index + token.length;
        if (token === '"' && END.test(line.slice(from))) return text;
        const escaped = token === '\\' ? (gap = '') : ESCAPES[token.slice(1)];
        if (escaped === undefined) throw new Declined();
        text += escaped;
      }
      if (line.endsWith(' ') || indentOf(this.#line) <= indent || this.#line.includes('\t')) break;
      text += line.slice(from) + gap;
    }
    throw new Declined();
  }

  #block(parent: number): string {
    const indent = indentOf(this.#line);
    if (indent <= parent || this.#line[indent] === '\t') throw new Declined();
    const content: string[] = [];
    for (; this.#row < this.lines.length; this.#row++) {
      const line = this.#line;
      if (line.length > indent && line.trim() === '') throw new Declined();
      const own = indentOf(line);
      if (own >= 0 && own < indent) break;
      content.push(line.slice(indent));
    }
    while (content.at(-1) === '') content.pop();
    return content.join('\n');
  }

  /** Tools wrap long values, and the lines join with spaces. */
  #plain(rest: string, indent: number): Json {
    const comment = rest.indexOf(' #');
    let text = (comment < 0 ? rest : rest.slice(0, comment)).trimEnd();
    for (; comment < 0 && indentOf(this.#line) > indent; this.#row++) {
      if (/[#\t]/.test(this.#line)) break;
      text += ` ${this.#line.trim()}`;
    }
    if (/:(?: |$)/.test(text) || rest.includes('\t')) throw new Declined();
    const value = resolvePlain(text);
    if (typeof value === 'number' && !Number.isFinite(value)) throw new Declined();
    return typeof value === 'bigint' ? Number(value) : value;
  }
}
