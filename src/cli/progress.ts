import { printable } from './output.js';

/** Shows lines that change. A terminal has them redrawn in place, and a log gets each new line once. */
export function createProgress(stream: NodeJS.WriteStream): (lines: string[]) => void {
  let shown: string[] = [];
  return (lines) => {
    if (!stream.isTTY || process.env.TERM === 'dumb') {
      const old = new Set(shown);
      shown = lines;
      stream.write(lines.map((line) => (old.has(line) ? '' : `${printable(line)}\n`)).join(''));
      return;
    }
    stream.moveCursor(0, -shown.length);
    stream.clearScreenDown();
    // A line that wraps or scrolls out of sight could not be drawn over.
    const [room, width] = [Math.max((stream.rows || 24) - 2, 1), (stream.columns || 80) - 1];
    const more = lines.length > room ? [`and ${lines.length - room} more`] : [];
    shown = [...lines.slice(0, room), ...more].map((line) => printable(line).slice(0, width));
    stream.write(shown.map((line) => `${line}\n`).join(''));
  };
}
