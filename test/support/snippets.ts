import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';

/** The first code block of a page in docs that has this text, so that a test runs what users paste. */
export function snippetIn(page, text) {
  const blocks = [...readFileSync(`docs/${page}.md`, 'utf8').matchAll(/```\w+\n(.*?)```/gs)];
  const block = blocks.find(([, code]) => code.includes(text));
  if (!block) throw new Error(`docs/${page}.md has no code block with ${text}`);
  return block[1];
}

/** The documents of such a block of YAML. */
export const yamlIn = (page, text) =>
  parseAllDocuments(snippetIn(page, text)).map((document) => document.toJS());
