import { describe, expect, test } from '@jest/globals';
import { fieldManagerFor, intentOf } from '../../src/pacing/intent.js';
import { reading, secret, workload } from '../support/objects.js';
import { copy, World } from '../support/world.js';

const HOLD = 'confighash.dev/hold';
const MINUTE = 60_000;
const GO = { type: 'go' };

const web = (annotations = {}, image?) =>
  workload('Deployment', 'web', { ...reading('secret/db'), annotations, image });
const db = (p) => secret('db', { p: String(p) });
const running = (annotations?, settings?) => new World(settings).set(db(0)).write(web(annotations));

describe.each([
  ['hold', { [HOLD]: 'true' }, {}],
  ['min-interval', { 'confighash.dev/min-interval': '1h' }, {}],
  ['window', { 'confighash.dev/window': '0 2 * * * 1h' }, {}],
  ['flap', {}, { flapLimit: { rolls: 1, periodMs: 10 * MINUTE } }],
  ['queue', {}, { maxConcurrentRollouts: 1 }],
])('a roll that waits for %s', (reason, annotations, settings) => {
  const waiting = () =>
    running({}, settings)
      .set(db(1))
      .nudge(GO)
      .annotate(annotations)
      .later(MINUTE)
      .set(db(2))
      .nudge();

  test('is on record, and further changes cause no further writes', () => {
    const w = waiting();
    expect([w.rolls, w.record.waiting.reason, w.record.waiting.sources]).toEqual([
      1,
      reason,
      ['secret/db'],
    ]);
    expect(w.later(MINUTE).set(db(3)).admit(w.stored).patch).toEqual([]);
  });

  test('is not jumped by a re-apply', () => {
    const w = waiting().write(web(annotations));
    expect(w.rolls).toBe(1);
    expect(w.decision.waiting.reason).toBe(reason);
  });

  test("does not hold back someone's own change, which brings the config along", () => {
    const w = waiting().write(web(annotations, 'app:2'));
    expect([w.rolls, w.record.waiting]).toEqual([2, undefined]);
    expect(w.stamp).toBe(new World().set(db(2)).write(web()).stamp);
  });

  test('is called off when the config is reverted', () => {
    const w = waiting().set(db(1)).nudge();
    expect([w.rolls, w.record.waiting]).toEqual([1, undefined]);
  });
});

test('by default a workload rolls at most 5 times in any 10 minutes, and gets the last value', () => {
  const w = running();
  const times = [];
  for (let value = 1; value <= 120; value++) {
    if (
      w
        .later(MINUTE / 2)
        .set(db(value))
        .nudge().decision.outcome === 'rolled'
    )
      times.push(w.now);
  }
  expect(times).toHaveLength(30);
  expect(times.slice(5).every((time, index) => time - times[index] >= 10 * MINUTE)).toBe(true);
  w.now = w.record.waiting.until * 1000;
  expect(w.nudge().stamp).toBe(new World().set(db(120)).write(web()).stamp);
});

test("a namespace's annotations apply unless the workload has its own", () => {
  const rolls = (annotations) =>
    Object.assign(running(annotations), { namespaceAnnotations: { [HOLD]: 'true' } })
      .set(db(1))
      .nudge().rolls;
  expect([rolls({}), rolls({ [HOLD]: 'false' }), rolls({ [HOLD]: 'no' })]).toEqual([0, 1, 0]);
});

test.each([
  ['2030-01-07T00:59:59Z', '2030-01-07T01:00:00Z'],
  ['2030-01-07T01:00:00Z', undefined],
  ['2030-01-07T02:29:59Z', undefined],
  ['2030-01-07T02:30:00Z', '2030-01-08T01:00:00Z'],
  ['2030-01-11T12:00:00Z', '2030-01-14T01:00:00Z'],
  ['2030-07-01T12:00:00Z', '2030-07-02T00:00:00Z'],
])('a weekday window in Berlin, at %s, waits until %s', (now, until) => {
  const w = running({ 'confighash.dev/window': '0 2 * * MON-FRI Europe/Berlin 1h30m' });
  w.now = Date.parse(now);
  expect(w.set(db(1)).nudge().record.waiting?.until).toBe(until && Date.parse(until) / 1000);
});

describe('a halted roll', () => {
  const halted = () =>
    running({}, { maxConcurrentRollouts: 1 })
      .set(db(1))
      .nudge({ type: 'halt', by: 'deployment/first' });

  test('says why, and stays halted through a re-apply or a turn', () => {
    expect(halted().write(web()).nudge(GO).record.waiting).toMatchObject({
      reason: 'halted',
      by: 'deployment/first',
    });
  });

  test.each([
    ['the config changes again', (w) => w.set(db(2)).nudge()],
    ['it is released', (w) => w.nudge({ type: 'release' })],
  ])('rejoins the queue when %s', (_title, lift) => {
    const w = lift(halted());
    expect([w.rolls, w.record.waiting.reason]).toEqual([0, 'queue']);
    expect(w.nudge(GO).rolls).toBe(1);
  });
});

describe('a turn', () => {
  const queued = () => running({}, { maxConcurrentRollouts: 1 }).set(db(1)).nudge();

  test.each(['go', 'halt'])('of %s holds only for the config that the leader saw', (type) => {
    const w = queued();
    const { config } = w.decision;
    w.set(db(2)).nudge({ type, by: 'deployment/first', config });
    expect([w.rolls, w.record.waiting.reason]).toEqual([0, 'queue']);
  });

  test('is not taken from an older leader that writes a record directly', () => {
    const w = queued();
    const edited = copy(w.stored);
    edited.metadata.annotations['confighash.dev/sources'] = JSON.stringify({
      ...w.record,
      template: undefined,
    });
    expect(w.write(edited, GO).rolls).toBe(0);
  });

  test('is needed by a DaemonSet that is replaced, though the write has no status', () => {
    const agent = workload('DaemonSet', 'agent', reading('secret/db'));
    const w = new World({ maxConcurrentRollouts: 1 }).set(db(0)).write(agent);
    w.stored.status = { desiredNumberScheduled: 3 };
    expect(w.set(db(1)).write(agent).rolls).toBe(0);
  });
});

describe('the intent of a write', () => {
  const managed = (...entries) => ({
    managedFields: entries.map(([manager, operation, time]) => ({ manager, operation, time })),
  });
  const applied = (text) => ({
    annotations: { 'kubectl.kubernetes.io/last-applied-configuration': text },
  });

  test.each([
    ['apply', 'flux', managed(['flux', 'Apply']), managed(['flux', 'Apply'])],
    [
      'apply',
      'both',
      managed(['both', 'Apply', 1], ['both', 'Update']),
      managed(['both', 'Apply', 2], ['both', 'Update']),
    ],
    [
      'edit',
      'both',
      managed(['both', 'Apply', 1]),
      managed(['both', 'Apply', 1], ['both', 'Update']),
    ],
    ['apply', 'kubectl-client-side-apply', {}, {}],
    ['apply', 'argocd-controller', applied('1'), applied('2')],
    ['apply', 'helm', {}, {}],
    ['edit', 'kubectl-annotate', applied('1'), applied('1')],
    ['edit', 'kubectl-replace', applied('1'), {}],
    ['edit', undefined, managed(['kubectl', 'Apply']), managed(['kubectl', 'Apply'])],
    ['undo', undefined, {}, managed(['kubectl', 'Update'])],
    ['edit', 'confighash:unheard-of', {}, {}],
  ])('is %s for the manager %s', (type, manager, stored, incoming) => {
    expect(intentOf(manager, stored, incoming).type).toBe(type);
  });

  test('survives as a field manager, however long a name is', () => {
    const manager = fieldManagerFor({
      type: 'halt',
      by: `deployment/${'a'.repeat(253)}`,
      config: 'h12',
    });
    expect(manager).toHaveLength(128);
    expect(intentOf(manager)).toEqual({
      type: 'halt',
      by: expect.stringMatching(/^deployment\/a+$/),
      config: 'h12',
    });
  });
});
