import { describe, expect, test } from '@jest/globals';
import { allOf, configMap, keyOf, reading, secret, workload } from '../support/objects.js';
import { copy, testKey, World } from '../support/world.js';

const IGNORE = 'confighash.dev/ignore';
const IGNORE_SOURCES = 'confighash.dev/ignore-sources';
const EXTRA = 'confighash.dev/extra-sources';
const RECORD = 'confighash.dev/sources';

const web = (options = {}) =>
  workload('Deployment', 'web', { ...reading('configmap/app', 'secret/db'), ...options });
const app = (a, metadata?) => configMap('app', { a, b: 'same' }, metadata);
const db = (p) => secret('db', { p });
const world = (settings?) => new World(settings).set(app('1'), db('1'));
const running = (options?) => world().write(web(options));

describe('a running workload', () => {
  test('is adopted without a roll, and then rolls for a change', () => {
    const w = world().existing(web()).nudge();
    expect([w.rolls, w.stamp, Object.keys(w.record.sources)]).toEqual([
      0,
      undefined,
      ['configmap/app', 'secret/db'],
    ]);
    expect(w.set(app('2')).nudge().rolls).toBe(1);
  });

  test('is stamped at once under --adopt restart, unless it is held', () => {
    expect(world({ adopt: 'restart' }).existing(web()).nudge().nudge().rolls).toBe(1);
    const held = world({ adopt: 'restart' }).existing(
      web({ annotations: { 'confighash.dev/hold': 'true' } }),
    );
    expect(held.nudge().nudge().rolls).toBe(0);
    expect(held.annotate({ 'confighash.dev/hold': undefined }).nudge().rolls).toBe(1);
  });

  test.each([
    ['the key is replaced', (w) => (w.key = testKey(2))],
    ['its record is unreadable', (w) => (w.stored.metadata.annotations[RECORD] = '{"v":1')],
    ['its record is of a later format', (w) => (w.stored.metadata.annotations[RECORD] = '{"v":2}')],
    ['the annotation is renamed', (w) => (w.settings.annotation = 'example.com/hash')],
  ])('does not roll when %s, and does for the next change', (_title, upset) => {
    const w = running();
    upset(w);
    expect(w.nudge().write(web()).rolls).toBe(0);
    expect(w.set(db('2')).nudge().rolls).toBe(1);
    expect(Object.keys(w.stored.spec.template.metadata.annotations)).toEqual([
      w.settings.annotation,
    ]);
  });

  test('keeps a stamp under a name that was configured before', () => {
    const w = world({ annotation: 'example.com/old' }).write(web());
    w.settings.annotation = 'example.com/new';
    expect(
      w
        .write(web())
        .write(web({ annotations: { [IGNORE]: 'true' } }))
        .write(web()).rolls,
    ).toBe(0);
  });

  test('takes its stamp and record from the stored object, never from the write', () => {
    const w = running();
    const before = copy(w.stored);
    const forged = web({
      annotations: { [RECORD]: '{}' },
      templateAnnotations: { 'confighash.dev/config-hash': 'x' },
    });
    expect(w.write(forged).stored).toEqual(before);
    expect(w.decision.warnings.join()).toMatch(/config is not rolled back/);
    expect(w.write(web()).decision.warnings).toEqual([]);
  });

  test('takes back its first answer when a later webhook restores the template', () => {
    const policed = (object) => {
      const edited = copy(object);
      edited.spec.template.spec.priorityClassName = 'policy';
      return edited;
    };
    const w = world().existing(policed(web())).nudge();
    const first = w.admit(web()).object;
    expect(first.spec.template.metadata.annotations).toBeDefined();
    expect(w.write(policed(first)).rolls).toBe(0);
    expect(w.decision.warnings).toEqual([]);
  });

  test('is left as stored while it is being deleted', () => {
    const w = running().set(app('2'));
    expect(w.write(web({ metadata: { deletionTimestamp: '2030-01-01T00:00:00Z' } })).rolls).toBe(0);
  });
});

describe('a missing source', () => {
  test('holds a roll back until it returns', () => {
    const w = running().remove('secret/db').set(app('2')).nudge();
    expect([w.rolls, w.record.waiting.reason, w.record.missing]).toEqual([
      0,
      'missing',
      ['secret/db'],
    ]);
    expect(w.set(db('1')).nudge().rolls).toBe(1);
  });

  test('keeps its digest through a change of scope', () => {
    const w = running()
      .remove('secret/db')
      .annotate({ [IGNORE_SOURCES]: 'secret/db:nonce' });
    expect(w.set(db('1')).nudge().rolls).toBe(0);
    expect(w.set(secret('db', { p: '1', nonce: '2' })).nudge().rolls).toBe(0);
  });

  test('loses its digest when new pods are waiting for it anyway', () => {
    const w = running()
      .remove('secret/db')
      .write(web({ image: 'app:2' }));
    expect(w.set(db('2')).nudge().rolls).toBe(1);
  });

  test('stops holding a roll back once it is ignored', () => {
    const w = running().remove('secret/db').set(app('2')).nudge();
    expect(w.annotate({ [IGNORE_SOURCES]: 'secret/db' }).rolls).toBe(1);
  });
});

describe('an optional source', () => {
  test('differs when it is absent, empty, or has an empty value', () => {
    const w = new World().write(web({ envFrom: [allOf('secret/x', true)] }));
    expect(
      w
        .set(secret('x', {}))
        .nudge()
        .set(secret('x', { k: '' }))
        .nudge().rolls,
    ).toBe(2);
  });

  test('is no roll when it appears without the key that is read', () => {
    const w = world().write(web({ env: [keyOf('secret/x', 'k', true)] }));
    expect(w.set(secret('x', { other: '1' })).nudge().rolls).toBe(0);
    expect(w.set(secret('x', { k: '' })).nudge().rolls).toBe(1);
  });

  test('is no roll when it appears already ignored', () => {
    const w = new World().write(web({ envFrom: [allOf('secret/x', true)] }));
    expect(
      w.set(secret('x', { k: '1' }, { annotations: { [IGNORE]: 'true' } })).nudge().rolls,
    ).toBe(0);
  });
});

describe('a change of what is watched', () => {
  const scopes = [
    { [IGNORE_SOURCES]: 'configmap/app' },
    { [IGNORE_SOURCES]: 'ConfigMap/a*:a , */db' },
    { [IGNORE_SOURCES]: '*/*' },
  ];

  test.each([...scopes, { [IGNORE]: 'true' }])(
    '%j is no roll, and nor is what it ignores',
    (annotations) => {
      const w = running().write(web({ annotations })).set(app('2')).nudge();
      expect(w.write(web()).rolls).toBe(0);
      expect(w.set(app('3')).nudge().rolls).toBe(1);
    },
  );

  test.each(scopes)('%j hides no change that is made with it', (annotations) => {
    expect(running().set(app('2')).write(web({ annotations })).nudge().rolls).toBe(1);
  });

  test('ignoring the workload calls off its roll, and it keeps its stamp through a release', () => {
    const w = running().set(app('2'));
    const { stamp } = w;
    expect(w.annotate({ [IGNORE]: 'true' }).rolls).toBe(0);
    expect(w.write(web({ image: 'app:2', annotations: { [IGNORE]: 'true' } })).stamp).toBe(stamp);
  });

  test('rolls even when config returns to what the stamp was made from', () => {
    const w = running({ annotations: { [IGNORE]: 'false' } }).annotate({ [IGNORE]: 'true' });
    w.set(app('2')).annotate({ [IGNORE]: undefined });
    expect(w.set(app('1')).nudge().nudge().rolls).toBe(1);
  });

  test('an extra source counts by key, and adding or dropping it is no roll', () => {
    const w = running()
      .set(secret('x', { k: '1', other: '1' }))
      .annotate({ [EXTRA]: 'secret/x:k' });
    expect(w.set(secret('x', { k: '1', other: '2' })).nudge().rolls).toBe(0);
    expect(w.set(secret('x', { k: '2' })).nudge().rolls).toBe(1);
    expect(
      w
        .annotate({ [EXTRA]: undefined })
        .remove('secret/x')
        .nudge().rolls,
    ).toBe(1);
  });

  test("a record cannot reach another namespace's object", () => {
    const w = running().set(secret('x', { k: '1' }, { namespace: 'other' }));
    const { record } = w;
    record.sources['secret/other/x'] = '0000000000000000 +*';
    w.stored.metadata.annotations[RECORD] = JSON.stringify(record);
    expect(w.nudge().rolls).toBe(0);
    expect(Object.keys(w.record.sources)).toEqual(['configmap/app', 'secret/db']);
  });
});

describe('who gets annotations', () => {
  const metadata = { ownerReferences: [{ kind: 'Prometheus', name: 'p', controller: true }] };

  test('not a workload without sources, or one that has a controller owner', () => {
    expect(world().admit(workload('Deployment', 'bare')).patch).toEqual([]);
    expect(world().admit(web({ metadata })).patch).toEqual([]);
  });

  test('an owned workload that asks for it', () => {
    expect(
      running({ metadata, annotations: { 'confighash.dev/enabled': 'true' } }).stamp,
    ).toBeDefined();
  });

  test('not one whose annotations have no room left', () => {
    const { patch, decision } = world().admit(web({ annotations: { big: 'x'.repeat(262_100) } }));
    expect(patch).toEqual([]);
    expect(decision.warnings.join()).toMatch(/no room/);
  });

  test('the record takes under 100 bytes a source, however many keys are read', () => {
    const keys = Array.from({ length: 40 }, (_, index) => `some.long.key.name.${index}`);
    const names = Array.from(
      { length: 36 },
      (_, index) => `grafana-dashboard-cluster-total-${index}`,
    );
    const env = names.flatMap((name) => keys.map((key) => keyOf(`configmap/${name}`, key, true)));
    const { stored } = new World().write(workload('Deployment', 'web', { env }));
    expect(stored.metadata.annotations[RECORD].length / names.length).toBeLessThan(100);
  });
});

describe('warnings', () => {
  test.each([
    [IGNORE, 'yes'],
    [IGNORE_SOURCES, 'app'],
    [EXTRA, 'secret/other/x'],
    [EXTRA, 'secret/../x'],
    ['confighash.dev/hold', 'True'],
    ['confighash.dev/min-interval', '5 minutes'],
    ['confighash.dev/window', '0 2 * * * Mars/Olympus 1h'],
  ])('%s: %s is named, and the default applies', (name, value) => {
    const w = running({ annotations: { [name]: value } });
    expect(w.decision.warnings).toEqual([expect.stringContaining(`${name}: "${value}"`)]);
    expect(`confighash: ${w.decision.warnings[0]}`.length).toBeLessThan(120);
    expect(w.set(app('2')).nudge().rolls).toBe(1);
  });

  test('an OnDelete workload is told that its pods stay', () => {
    const options = { ...reading('secret/db'), spec: { updateStrategy: { type: 'OnDelete' } } };
    expect(
      world()
        .write(workload('DaemonSet', 'agent', options))
        .decision.warnings.join(),
    ).toMatch(/OnDelete/);
  });
});
