import { createHash } from 'node:crypto';

/** The same seed gives the same choices. */
export function seeded(seed) {
  let draws = 0;
  const next = () =>
    createHash('sha256').update(`${seed}/${draws++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    chance: (probability) => next() < probability,
    pick: (items) => items[Math.floor(next() * items.length)],
    /** Picks from `[weight, item]` pairs. */
    weighted(pairs) {
      let left = next() * pairs.reduce((sum, [weight]) => sum + weight, 0);
      return pairs.find(([weight]) => (left -= weight) < 0)[1];
    },
  };
}
