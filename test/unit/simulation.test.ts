import { expect, test } from '@jest/globals';
import { simulateApart } from '../simulation/bundle.js';

test('random operations and faults break no promise', async () => {
  const result = await simulateApart({ seed: 1, events: 15_000 });
  expect(result).toMatchObject({ violations: [], log: [] });
  expect(result.rolls).toBeGreaterThan(150);
  expect(result.halts).toBeGreaterThan(0);
  expect(Object.keys(result.checks)).toEqual(
    expect.arrayContaining([
      'a due rollback',
      'an automatic rollback',
      'a pod that starts while config is refused',
      'a rotation beside a refusal or a halt',
      'a workload whose pods must be healthy',
      'a wait beside old or unready pods',
    ]),
  );
});
