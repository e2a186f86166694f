/** Text from a cluster or a file, made safe for a terminal: control characters become escapes. */
export const printable = (text: string) =>
  text.replace(/\p{Cc}/gu, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, '0')}`);

/** The same for text of several lines, which keeps its line breaks and tabs. */
export const printableLines = (text: string) => text.replace(/[^\n\t]+/g, printable);

/** Rows in aligned columns, as kubectl prints them. */
export function formatTable(rows: readonly (readonly string[])[]): string {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells) {
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  }
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0));
  return cells.map((row) => `${line(row).join('   ').trimEnd()}\n`).join('');
}

/** Prints a table a few rows at a time. Columns widen as longer cells arrive. */
export function streamingTable(headings: readonly string[]) {
  const widths = headings.map((heading) => heading.length);
  let unprinted = [headings];
  return (rows: readonly (readonly string[])[]): string => {
    if (rows.length === 0) return '';
    const cells = [...unprinted, ...rows].map((row) => row.map(printable));
    unprinted = [];
    for (const row of cells)
      row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
    return formatTable(
      cells.map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0))),
    );
  };
}

export const formatJson = (value: unknown) => `${JSON.stringify(value, null, 2)}\n`;
