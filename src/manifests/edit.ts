import { isDeepStrictEqual } from 'node:util';
import { isMap, isScalar, isSeq, type ParsedNode, type YAMLMap } from 'yaml';
import { UserError } from '../base/errors.js';
import { at, isObject, type Json, type JsonObject } from '../base/json.js';
import type { Document } from './documents.js';
import { resolvePlain } from './scalars.js';
import { isMergeKey, YamlDocument } from './syntax.js';

/**
 * Edits a document's text so that it parses to `value`. Serializing it again would reformat scalars
 * and move comments, so only the changes are spliced in, and the result is parsed as a check.
 */
export function editDocument(document: Document, value: Json): string {
  if (isDeepStrictEqual(document.value, value)) return document.text;
  const text = new Editor(document).edit(value);
  if (parsesTo(text, document.format, value)) return text;
  throw new UserError(
    `${document.origin}: cannot add an annotation and keep the rest as it is; write its metadata as a plain map`,
  );
}

function parsesTo(text: string, format: Document['format'], value: Json): boolean {
  try {
    return isDeepStrictEqual(
      format === 'json' ? (JSON.parse(text) as Json) : new YamlDocument(text).value,
      value,
    );
  } catch {
    return false;
  }
}

/** JSON that is also safe as YAML, whose parsers reject or fold some unescaped characters. */
export const flow = (value: Json) =>
  JSON.stringify(value).replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

const plainOrFlow = (value: Json) =>
  typeof value === 'string' && /^[a-z][\w./-]*$/i.test(value) && resolvePlain(value) === value
    ? value
    : flow(value);

function blockLines(entries: [string, Json][], indent: string): string[] {
  return entries.flatMap(([key, value]) =>
    isObject(value) && Object.keys(value).length > 0
      ? [`${indent}${plainOrFlow(key)}:`, ...blockLines(Object.entries(value), `${indent}  `)]
      : [`${indent}${plainOrFlow(key)}: ${plainOrFlow(value)}`],
  );
}

/** Where a node's last value ends, before any comments that follow it. */
function endOf(node: ParsedNode): number {
  if (isMap(node) && !node.flow) {
    const last = node.items.at(-1);
    if (last) return endOf(last.value ?? last.key);
  }
  const last = isSeq(node) && !node.flow ? node.items.at(-1) : undefined;
  return last ? endOf(last) : node.range[1];
}

class Editor {
  readonly #text: string;
  readonly #yaml: YamlDocument;
  readonly #newline: string;
  readonly #splices: { start: number; end: number; text: string }[] = [];
  readonly #changed = new Set<ParsedNode>();

  constructor(private readonly document: Document) {
    this.#text = document.text;
    this.#yaml = new YamlDocument(document.text);
    this.#newline = /\r\n?|\n/.exec(document.text)?.[0] ?? '\n';
  }

  edit(value: Json): string {
    const { root, aliases } = this.#yaml;
    if (root) this.#change(root, this.document.value, value);
    // An alias would follow its changed anchor, so replace the alias with its old value.
    for (const [alias, { target, value: old }] of aliases) {
      if (this.#changed.has(target) && !this.#changed.has(alias)) this.#replace(alias, flow(old));
    }
    let [result, position] = ['', 0];
    for (const { start, end, text } of this.#splices.sort((a, b) => a.start - b.start)) {
      result += this.#text.slice(position, start) + text;
      position = end;
    }
    return result + this.#text.slice(position);
  }

  #change(node: ParsedNode, before: Json | undefined, after: Json): void {
    if (isDeepStrictEqual(before, after)) return;
    this.#changed.add(node);
    if (isMap(node) && isObject(after)) this.#changeMap(node, before, after);
    else if (isSeq(node) && Array.isArray(before) && Array.isArray(after)) {
      node.items.forEach((item, i) => this.#change(item, before[i], after[i] ?? null));
    } else {
      const isPlain = isScalar(node) && node.type === 'PLAIN';
      this.#replace(node, isPlain ? plainOrFlow(after) : flow(after));
    }
  }

  #changeMap(map: YAMLMap.Parsed, before: Json | undefined, after: JsonObject): void {
    const added: [string, Json][] = [];
    for (const [key, value] of Object.entries(after)) {
      const old = at(before, key);
      if (isDeepStrictEqual(old, value)) continue;
      const pair = map.items.findLast(
        (each) => (isScalar(each.key) && each.key.source === key) || this.#merges(each, key),
      );
      if (!pair?.value || isMergeKey(pair.key)) added.push([key, value]);
      else if (old === null && isObject(value) && !map.flow && isScalar(pair.value)) {
        this.#changed.add(pair.value);
        this.#replace(pair.value, '');
        this.#addLines(pair.value, Object.entries(value), `${this.#indentOf(pair.key)}  `);
      } else this.#change(pair.value, old, value);
    }
    if (added.length === 0) return;
    if (map.flow) this.#addMembers(map, added);
    else this.#addLines(map, added, this.#indentOf(map.items[0]?.key ?? map));
  }

  #merges({ key, value }: YAMLMap.Parsed['items'][number], name: string): boolean {
    if (!isMergeKey(key) || !value) return false;
    return (isSeq(value) ? value.items : [value]).some((node) =>
      isMap(node) ? node.has(name) : at(this.#aliased(node), name) !== undefined,
    );
  }

  #aliased(node: ParsedNode): Json | undefined {
    const aliases: ReadonlyMap<ParsedNode, { value: Json }> = this.#yaml.aliases;
    return aliases.get(node)?.value;
  }

  #replace({ range: [start, end] }: ParsedNode, text: string): void {
    // Keep a space after a colon and before a comment, and keep the newline that ends a block.
    const lead = text && start === end && this.#text[start - 1] !== ' ' ? ' ' : '';
    const isBlock = /[\r\n]/.test(this.#text[end - 1] ?? '') && end > start;
    const tail = isBlock ? this.#newline : text && this.#text[end] === '#' ? ' ' : '';
    this.#splices.push({ start, end, text: lead + text + tail });
  }

  #addLines(after: ParsedNode, entries: [string, Json][], indent: string): void {
    let end = endOf(after);
    const lines = blockLines(entries, indent);
    const atLineStart = /[\r\n]/.test(this.#text[end - 1] ?? '');
    while (!atLineStart && /[^\r\n]/.test(this.#text[end] ?? '')) end++;
    const text = lines.map((line) => (atLineStart ? line + this.#newline : this.#newline + line));
    this.#splices.push({ start: end, end, text: text.join('') });
  }

  #addMembers(map: YAMLMap.Parsed, entries: [string, Json][]): void {
    const last = map.items.at(-1);
    const lead = last ? this.#textBefore(last.key) : '';
    const gap = last && lead.trim() === '' ? this.#newline + lead : ' ';
    const members = entries.map(([key, value]) => `${flow(key)}: ${flow(value)}`).join(`,${gap}`);
    const end = last ? (last.value ?? last.key).range[1] : map.range[0] + 1;
    const space = this.#text[end - 1] === ':' ? ' ' : '';
    this.#splices.push({ start: end, end, text: last ? `${space},${gap}${members}` : members });
  }

  /** The text before a node on its line. */
  #textBefore({ range: [offset] }: ParsedNode): string {
    let start = offset;
    while (/[^\r\n\ufeff]/.test(this.#text[start - 1] ?? '') && offset - start < 1000) start--;
    return this.#text.slice(start, offset);
  }

  #indentOf(key: ParsedNode): string {
    return ' '.repeat(this.#textBefore(key).search(/[^- ]|$/));
  }
}
