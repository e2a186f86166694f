// `--observe`, with the real controller on virtual time. The test plays Reloader and Wave.
import { expect, test } from '@jest/globals';
import { HOLD } from '../../src/base/names.js';
import { gapsIn, parseCoverage, withInterval } from '../../src/changes/coverage.js';
import { flappingSources, sumUp } from '../../src/changes/report.js';
import { applyEdits } from '../simulation/cluster/api-server.js';
import { Simulation } from '../simulation/simulation.js';

let marks = 0;

/** `a` reads the key `x` of `secret/db`, and all of `configmap/app`. */
async function observing(extra = {}) {
  const sim = new Simulation({ observe: true, changes: true, limit: 0, settleMs: 5000 });
  sim.api.webhookIsUp = false;
  for (const id of ['secret/db', 'configmap/app']) sim.set(id, { x: '0', y: '0' });
  sim.create('a', ['secret/db:x', 'configmap/app'], extra);
  sim.manager.complete('a');
  await sim.run(10_000);
  const edit = (change) => sim.edit('a', change);
  const container = ({ spec }) => spec.template.spec.containers[0];
  const steps = {
    read: () => sim.set('secret/db', { x: String(++marks) }),
    revert: () => sim.set('secret/db', { x: '0' }),
    unread: () => sim.set('secret/db', { y: String(++marks) }),
    other: () => sim.set('configmap/app', { y: String(++marks) }),
    reloader: () =>
      edit((object) => {
        const own = container(object).env.filter(({ name }) => !name.startsWith('STAKATER_'));
        container(object).env = [...own, { name: 'STAKATER_DB_SECRET', value: String(++marks) }];
      }),
    replace: () => edit((object) => container(object).env.pop()),
    wave: () =>
      edit((object) =>
        applyEdits(object, { template: { 'wave.pusher.com/config-hash': String(++marks) } }),
      ),
    deploy: () => sim.deploy('a', { image: `app:${++marks}` }),
    restart: () => sim.restart('a'),
    failover: () => (sim.stop(), sim.start()),
    key: () => sim.loseKey(),
    lift: () => sim.annotate('a', { [HOLD]: undefined }),
  };
  /** Each word is a step, or seconds to wait. Steps that follow each other are 1 ms apart. */
  const play = async (script) => {
    for (const word of `${script} 90`.split(' ')) {
      steps[word]?.();
      await sim.run(steps[word] ? 1 : word * 1000);
    }
    const { changes, wouldRoll, restartedByOthers, needless, missed } = sumUp([
      ...sim.changes.values(),
    ]);
    return [changes, wouldRoll, restartedByOthers, needless, missed].join(' ');
  };
  return Object.assign(sim, { play });
}

// The counts are: changes, would roll, restarted by others, needless, missed.
test.each([
  ['read reloader', '1 1 1 0 0'],
  ['read 30 wave', '1 1 1 0 0'],
  ['read', '1 1 0 0 1'],
  ['read 70 reloader', '1 1 1 0 1'],
  ['read 10 restart', '1 1 1 0 0'],
  ['read 10 deploy', '1 1 0 0 0'],
  ['unread', '1 0 0 0 0'],
  ['unread reloader', '1 0 1 1 0'],
  ['read reloader 1 other reloader', '2 1 2 1 0'],
  ['read reloader 1 other', '2 1 1 1 1'],
  ['read reloader 10 other reloader', '2 2 2 0 0'],
  ['read deploy', '1 0 0 0 0'],
  ['deploy read reloader', '1 1 1 0 0'],
  ['read reloader deploy', '1 0 1 1 0'],
  ['read reloader 1 revert reloader', '2 0 2 2 0'],
  ['read reloader 10 replace', '1 1 2 1 0'],
  ['wave', '0 0 1 1 0'],
  ['deploy 10 restart', '0 0 0 0 0'],
  ['read reloader 10 failover 10 key', '1 1 1 0 0'],
  ['read 10 failover 10 other wave', '2 2 1 0 0'],
])('%s gives %s', async (script, counts) => {
  const sim = await observing();
  expect(await sim.play(script)).toBe(counts);
  expect([sim.counts.writes, sim.reports, sim.notices]).toEqual([0, [], []]);
});

test('a hold would have saved all restarts but the last, and nothing is missed while it lasts', async () => {
  const sim = await observing({ annotations: { [HOLD]: 'true' } });
  expect(await sim.play('read reloader 100 read reloader')).toBe('2 0 2 1 0');
  expect([...sim.changes.values()][1].status.workloads[0].message).toBe(
    'a mark of Reloader restarted it',
  );
  expect(await sim.play('lift')).toBe('2 1 2 1 0');
});

test('the counts are whole for more readers than an entry names', async () => {
  const sim = await observing();
  const names = Array.from({ length: 69 }, (_, index) => `w${index}`);
  for (const name of names) sim.create(name, ['secret/db:x'], { replicas: 1 });
  await sim.run(5000);
  expect(await sim.play('read reloader 1300 reloader')).toBe('1 70 2 1 69');
  expect([...sim.changes.values()][0].status).toMatchObject({
    counts: { Missed: 69, WouldRoll: 1 },
    progress: '70/70',
    workloads: { length: 50 },
  });
});

test('a workload without pods misses nothing', async () => {
  expect(await (await observing({ replicas: 0 })).play('read')).toBe('1 1 0 0 0');
});

test('an unread key is logged without its name', async () => {
  const sim = await observing();
  await sim.play('unread');
  const [{ spec, status }] = sim.changes.values();
  expect([spec.source, spec.keys, spec.moreKeys, status.phase]).toEqual([
    'secret/db',
    undefined,
    undefined,
    'Observed',
  ]);
  expect(status.workloads).toMatchObject([
    { outcome: 'NoRoll', message: 'it reads none of the changed keys' },
  ]);
});

test('a source that flaps is counted whole in ten entries, and needs care', async () => {
  const sim = await observing();
  expect(await sim.play(`${'unread 10 '.repeat(7)}other wave`)).toBe('8 1 1 0 0');
  expect(flappingSources([...sim.changes.values()])).toEqual(new Set());
  // The flap breaker lets five rolls through in ten minutes. The last restart may yet prove needed.
  expect(await sim.play('read reloader 10 '.repeat(40).trim())).toBe('48 5 41 35 0');
  expect(sim.changes.size).toBe(11);
  expect(flappingSources([...sim.changes.values()])).toEqual(new Set(['shop secret/db']));
});

test('the gaps of a period are what no term of an observer covers', () => {
  const text = [
    [100, 110],
    [100, 200],
    [230, 300],
  ].reduce(withInterval, 'nonsense');
  expect(parseCoverage(text)).toEqual([
    [100, 200],
    [230, 300],
  ]);
  expect(gapsIn(parseCoverage(text), [50, 320])).toEqual([
    [50, 100],
    [200, 230],
    [300, 320],
  ]);
  expect(gapsIn(parseCoverage(text), [120, 210])).toEqual([[200, 210]]);
  expect(gapsIn([], [1, 2])).toEqual([[1, 2]]);
});
