import type { Document } from './documents.js';
import { flow } from './edit.js';

const JSON_STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/g;

/** The documents of several files as one stream: JSON if all are JSON, and YAML otherwise. */
export function joinFiles(files: readonly (readonly Document[])[]): string {
  const isJson = files.flat().every(({ format }) => format === 'json');
  const parts = files.flatMap((documents) =>
    documents.map(({ text, format }, index) => {
      if (isJson) return text;
      if (format === 'json') return `---\n${asYaml(text)}`;
      const needsSeparator = index === 0 && documents !== files[0] && !/^---(?:\s|$)/.test(text);
      return needsSeparator ? `---\n${text}` : text;
    }),
  );
  return parts.map((part) => (/(?:^|[\r\n])$/.test(part) ? part : `${part}\n`)).join('');
}

/** Re-encodes strings, since kubectl's YAML parser rejects JSON's surrogate escapes for emoji. */
const asYaml = (json: string) =>
  json.trimStart().replace(JSON_STRING, (text) => flow(JSON.parse(text) as string));
