import { inspect } from 'node:util';
import { stringify } from 'yaml';
import { nameOf } from '../kinds/names.js';
import type { OutputOptions } from './options.js';

/** Text from a cluster or a file, made safe for a terminal: control characters become escapes. */
export const printable = (text: string) =>
  text.replace(/\p{Cc}/gu, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, '0')}`);

/** The same for text of several lines, which keeps its line breaks and tabs. */
export const printableLines = (text: string) => text.replace(/[^\n\t]+/g, printable);

const COLOURS = {
  green: 'current complete ok synced released Complete',
  cyan: 'create run rolling pending unrecorded Rolling',
  yellow:
    'roll wait waiting stalled warning unknown outdated changed refused rolled-back Waiting RolledBack needless',
  red: 'missing failed drifted orphaned delete Failed missed',
} as const;

/** Colours a cell that is a state, on a terminal that has colours. That honours `NO_COLOR`. */
export function painted(
  cell: string,
  stream: Partial<NodeJS.WriteStream> = process.stdout,
): string {
  const colour = (Object.keys(COLOURS) as (keyof typeof COLOURS)[]).find((each) =>
    COLOURS[each].split(' ').includes(cell),
  );
  const [open, close] = (colour && stream.hasColors?.() && inspect.colors[colour]) || [];
  return open ? `\x1b[${open}m${cell}\x1b[${String(close)}m` : cell;
}

/** Rows in aligned columns, as kubectl prints them. `widths` has the least width of each. */
export function formatTable(rows: readonly (readonly string[])[], widths: number[] = []): string {
  const cells = rows.map((row) => row.map(printable));
  for (const row of cells) {
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  }
  const line = (row: string[]) =>
    row.map((cell, column) => painted(cell) + ' '.repeat((widths[column] ?? 0) - cell.length));
  return cells.map((row) => `${line(row).join('   ').trimEnd()}\n`).join('');
}

/** Prints a table a few rows at a time. Columns widen as longer cells arrive. */
export function streamingTable(headings: readonly string[], { headers }: OutputOptions) {
  const widths: number[] = [];
  let unprinted = headers ? [headings] : [];
  return (rows: readonly (readonly string[])[]): string => {
    if (rows.length === 0) return '';
    const text = formatTable([...unprinted, ...rows], widths);
    unprinted = [];
    return text;
  };
}

export const isData = ({ output }: OutputOptions) => output === 'json' || output === 'yaml';

/** The YAML library is loaded anyway, for the kubeconfig. Version 1.1 quotes what kubectl would misread. */
const formatYaml = (value: unknown) =>
  stringify(value, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 });

/** One item of a stream: a line of JSON, or a YAML document. */
export const formatStreamed = (value: unknown, { output }: OutputOptions) =>
  output === 'yaml' ? `---\n${formatYaml(value)}` : `${JSON.stringify(value)}\n`;

/** A command's answer, in each form that it has. */
export interface Printable {
  data: unknown;
  /** For `-o name`. */
  objects?: readonly { kind: string; name: string }[];
  markdown?: () => string;
  /** What comes before the table. */
  text?: string;
  /** The first row has the headings. Without any other row, nothing is printed. */
  table?: readonly (readonly string[])[];
}

export function print(
  { output, headers }: OutputOptions,
  { data, objects = [], markdown, text = '', table = [] }: Printable,
): void {
  const formats = {
    json: () => `${JSON.stringify(data, null, 2)}\n`,
    yaml: () => formatYaml(data),
    name: () => objects.map((each) => `${printable(nameOf(each))}\n`).join(''),
    markdown: () => markdown?.() ?? '',
    table: () => text + (table.length > 1 ? formatTable(table.slice(headers ? 0 : 1)) : ''),
  };
  process.stdout.write(formats[output === 'wide' ? 'table' : output]());
}

export const warn = (text: string) => void process.stderr.write(`warning: ${printable(text)}\n`);
export const note = (text: string) => void process.stderr.write(`note: ${printable(text)}\n`);

/** Prints each note or warning once, and keeps them for the command's JSON or comment. */
export function collectNotes() {
  const notes: string[] = [];
  const keeping = (write: typeof note) => (text: string) => {
    if (notes.includes(text)) return;
    notes.push(text);
    write(text);
  };
  return { notes, addNote: keeping(note), addWarning: keeping(warn) };
}
