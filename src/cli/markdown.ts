import { printable } from './output.js';

/** A comment on GitHub holds 65,536 characters. */
const MAX_LENGTH = 60_000;
const MAX_CELL = 1000;
const MAX_NOTES = 10;

/** A code span keeps a name from becoming a mention, link or HTML. A `|` must be escaped even there. */
function code(text: string): string {
  if (text === '') return '';
  const plain = printable(text.length > MAX_CELL ? `${text.slice(0, MAX_CELL)}...` : text).replace(
    /\\*\|/g,
    '\\|',
  );
  const fence = '`'.repeat(
    Math.max(0, ...(plain.match(/`+/g) ?? []).map(({ length }) => length)) + 1,
  );
  return fence.length > 1 ? `${fence} ${plain} ${fence}` : fence + plain + fence;
}

/** A comment for a pull request. The title, the summary and the headings are ours, and the rest is users' text. */
export function formatComment(
  title: string,
  summary: string,
  [headings = [], ...rows]: readonly (readonly string[])[],
  notes: readonly string[] = [],
): string {
  const line = (cells: readonly string[]) => `| ${cells.join(' | ')} |\n`;
  let text = `### ${title}\n\n${summary}\n`;
  const listed = notes.slice(0, MAX_NOTES).map((each) => `- ${code(each)}\n`);
  if (notes.length > MAX_NOTES) listed.push(`- And ${notes.length - MAX_NOTES} more notes.\n`);
  if (listed.length > 0) text += `\n${listed.join('')}`;
  if (rows.length > 0)
    text += `\n${line(headings.map((each) => each.charAt(0) + each.slice(1).toLowerCase()))}${line(headings.map(() => '---'))}`;
  for (const [index, row] of rows.entries()) {
    if (text.length > MAX_LENGTH - row.length * 2 * MAX_CELL)
      return `${text}\nAnd ${rows.length - index} more.\n`;
    text += line(row.map(code));
  }
  return text;
}
