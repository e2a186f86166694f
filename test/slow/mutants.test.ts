import { expect, test } from '@jest/globals';
import { simulateApart } from '../simulation/bundle.js';
import { MUTANTS } from '../simulation/mutants.js';

test.each(Object.entries(MUTANTS))('the simulation finds it if %s', async (_title, mutant) => {
  const { firstEpisode, violation } = mutant;
  const { violations } = await simulateApart(
    { seed: 1, events: 300_000, firstEpisode, mayLog: false },
    mutant,
  );
  expect(violations.join()).toMatch(violation);
});
