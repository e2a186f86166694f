import type { Verdict } from '../../drift/compare.js';
import { printable } from '../output.js';

export interface Item extends Verdict {
  kind: string;
  namespace: string;
  name: string;
}

/** ANSI colours: green, cyan, yellow and red. */
const COLOURS = { synced: 32, missing: 36, outdated: 33, drifted: 31 };
const STATE_WIDTH = 10;

/** A line for each object, its paths below it, and a count of each state. */
export function formatReport(items: readonly Item[], coloured: boolean): string {
  const paint = (state: Item['state'], text: string) =>
    coloured ? `\x1b[${COLOURS[state]}m${text}\x1b[0m` : text;
  const lines = items.flatMap(({ state, kind, namespace, name, paths }) => [
    paint(state, state.padEnd(STATE_WIDTH)) +
      printable(`${kind} ${namespace}${namespace && '/'}${name}`),
    ...paths.map((path) => ' '.repeat(STATE_WIDTH + 2) + printable(path)),
  ]);
  const counts = Object.keys(COLOURS).flatMap((state) => {
    const { length } = items.filter((item) => item.state === state);
    return length > 0 ? `${length} ${state}` : [];
  });
  return `${lines.join('\n')}\n\n${counts.join(', ')}\n`;
}
