import { UserError } from '../base/errors.js';
import { parseJson, type Json } from '../base/json.js';
import { MAX_DEPTH, YamlDocument, ParseError, TOO_DEEP } from './syntax.js';

/** One YAML document or JSON value. Joining the documents' `text` gives back the file. */
export interface Document {
  /** For messages, such as `app.yaml, document 2, line 14`. Empty documents are not counted. */
  origin: string;
  text: string;
  format: 'json' | 'yaml';
  /** Null if the document has only comments. */
  value: Json;
}

export interface TextFile {
  name: string;
  text: string;
}

export function parseDocuments({ name, text }: TextFile): Document[] {
  const documents: Document[] = [];
  let [count, line] = [0, 1];
  const add = (part: string, format: Document['format'], parse: () => Json) => {
    const where = (offset: number) =>
      `${name}, document ${count + 1}, line ${line + countLineBreaks(part.slice(0, offset))}`;
    try {
      const value = parse();
      const start = part.search(/^(?!---)[ \t]*[^\s#]/m);
      documents.push({ origin: where(Math.max(start, 0)), text: part, format, value });
      if (value !== null) count++;
      line += countLineBreaks(part);
    } catch (error) {
      if (error instanceof RangeError) throw new UserError(`${where(0)}: ${TOO_DEEP}`);
      if (!(error instanceof ParseError)) throw error;
      throw new UserError(`${where(error.offset)}: ${error.message}`);
    }
  };
  const values = splitJson(text);
  for (const { part, value, depth } of values ?? []) {
    add(part, 'json', () => {
      if (depth > MAX_DEPTH) throw new ParseError(TOO_DEEP);
      return value;
    });
  }
  for (const part of values ? [] : text.split(/(?<=[\r\n])(?=\ufeff?---(?:\s|$))/)) {
    add(part, 'yaml', () => new YamlDocument(part).value);
  }
  return documents;
}

const countLineBreaks = (text: string) => text.match(/\r\n?|\n/g)?.length ?? 0;

/** Splits concatenated JSON objects, as `jq` prints them. Undefined for any other text. */
function splitJson(text: string) {
  if (!/^\s*\{/.test(text)) return undefined;
  const values: { part: string; value: Json; depth: number }[] = [];
  let [start, level, depth, quoted] = [0, 0, 0, false];
  for (const { 0: token, index } of text.matchAll(/\\.|["{[]|[}\]][ \t\r\n]*/g)) {
    if (token === '"') quoted = !quoted;
    else if (quoted) continue;
    else if (token === '{' || token === '[') depth = Math.max(depth, ++level);
    else if (--level === 0) {
      const part = text.slice(start, index + token.length);
      const value = parseJson(part);
      if (value === undefined) return undefined;
      values.push({ part, value, depth });
      [start, depth] = [start + part.length, 0];
    }
  }
  return start === text.length ? values : undefined;
}
