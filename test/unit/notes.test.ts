import { expect, test } from '@jest/globals';
import { HOLD, RECORD } from '../../src/base/names.js';
import { allOf, configMap, keyOf, reading, secret, workload } from '../support/objects.js';
import { World } from '../support/world.js';

const web = (options = {}) =>
  workload('Deployment', 'web', { ...reading('secret/db'), ...options });
const VALUES = { user: 'u', password: 'p', host: 'h' };
const started = (object = web()) =>
  new World().setBy('helm', secret('db', VALUES)).write(object).later(60_000);
const changeOf = (world) => world.record.notes.last.sources?.['secret/db'];

test.each([
  [
    'a changed key',
    { ...VALUES, password: 'new' },
    ['password'],
    { keys: ['password'], by: ['vault'] },
  ],
  ['a new key', { ...VALUES, port: '1' }, ['port'], { keys: ['port'], by: ['vault'] }],
  ['a removed key, which nobody is blamed for', { user: 'u', password: 'p' }, [], { more: true }],
])('a roll notes %s', (_, values, keys, expected) => {
  const world = started().setBy('vault', secret('db', values), keys).nudge();
  expect({ ...changeOf(world), at: undefined }).toEqual(expected);
});

test('a roll that waited names every key and manager since the last', () => {
  const world = started(web({ annotations: { [HOLD]: 'true' } }));
  world
    .setBy('vault', secret('db', { ...VALUES, password: '2' }), ['password'])
    .nudge()
    .later(5000);
  world
    .setBy('kubectl-edit', secret('db', { ...VALUES, password: '2', host: '2' }), ['host'])
    .nudge();
  expect(changeOf(world.annotate({ [HOLD]: 'false' }))).toMatchObject({
    keys: ['host', 'password'],
    by: ['kubectl-edit', 'vault'],
  });
});

test('a deploy notes config that changed with it, but not keys that it only begins to read', () => {
  const reads = (...keys) => web({ envFrom: [], env: keys.map((key) => keyOf('secret/db', key)) });
  const world = started(reads('user')).write(reads('user', 'password'));
  expect(changeOf(world)).toBeUndefined();
  world
    .setBy('helm', secret('db', { ...VALUES, user: '2', host: '2' }))
    .write(reads('user', 'password', 'host'));
  expect(changeOf(world)).toMatchObject({ keys: ['user'], by: ['helm'] });
});

test('notes stay small, and hold the name of no key that has not changed', () => {
  const data = (value) =>
    Object.fromEntries(Array.from({ length: 90 }, (_, index) => [`name-${index}`, value]));
  const names = Array.from({ length: 30 }, (_, index) => `app-${index}`);
  const world = new World().set(...names.map((name) => configMap(name, data('1'))));
  world.write(web({ envFrom: names.map((name) => allOf(`configmap/${name}`)) }));
  expect(world.stored.metadata.annotations[RECORD]).not.toContain('name-');
  world.set(...names.map((name) => configMap(name, data('2')))).nudge();
  expect(JSON.stringify(world.record.notes).length).toBeLessThan(1500);
});

test.each([null, 7, { prints: 7 }, { last: { at: -1 } }])(
  'the notes %j cause no write and stop no roll',
  (notes) => {
    const world = started();
    world.stored.metadata.annotations[RECORD] = JSON.stringify({ ...world.record, notes });
    expect(world.admit(world.stored).patch).toEqual([]);
    expect(world.setBy('vault', secret('db', { user: '2' })).nudge().rolls).toBe(1);
  },
);

test('notes give way when the annotations are nearly full', () => {
  const filled = (bytes) =>
    started(web({ annotations: { filler: 'x'.repeat(255 * 1024 - bytes) } })).record;
  expect(filled(400)).toHaveProperty('notes');
  expect(Object.keys(filled(130))).toEqual(['v', 'key', 'sources', 'namespace', 'template']);
});
