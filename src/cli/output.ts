/** Text from a cluster or a file, made safe for a terminal: control characters become escapes. */
export const printable = (text: string) =>
  text.replace(/\p{Cc}/gu, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, '0')}`);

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

export const formatJson = (value: unknown) => `${JSON.stringify(value, null, 2)}\n`;
