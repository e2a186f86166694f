import { seeded } from '../faults/random.js';

/**
 * Draws for one manifest. Each is numbered, so `edits` can redraw a few and leave the others, which
 * gives the same manifest with a small edit. A template must make every draw every time.
 */
export function genes(seed, edits = new Map()) {
  let count = 0;
  const next = () => {
    const gene = count++;
    return seeded(`${seed}/${gene}/${edits.get(gene) ?? ''}`);
  };
  const one = (...choices) => next().pick(choices);
  return {
    one,
    count: () => count,
    /** One of the choices, or nothing. */
    maybe: (...choices) => one(undefined, ...choices),
    /** Mostly there, so that what is inside it gets compared. */
    often: (value) => one(undefined, value, value, value),
    /** Some of the items, now and then in reverse. */
    some(...items) {
      const kept = items.filter(() => one(true, true, false));
      return one(false, false, true) ? kept.reverse() : kept;
    },
  };
}
