import { describe, expect, test } from '@jest/globals';
import { describeWorkload } from '../../src/kinds/workload.js';
import { carryForward } from '../../src/stamping/decision.js';
import { WorkloadUpdate } from '../../src/stamping/update.js';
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
    ['confighash.dev/hold', 'False'],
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

describe('a write that is no apply', () => {
  const EDIT = { type: 'edit' };

  test('leaves the roll to the controller, even if it also changes what is watched', () => {
    const w = running()
      .set(app('2'))
      .write(web({ annotations: { [IGNORE_SOURCES]: 'configmap/app' } }), EDIT);
    expect([w.rolls, w.nudge({ type: 'go' }).rolls]).toEqual([0, 1]);
  });

  test('does not call off the roll that --adopt restart owes', () => {
    const w = world({ adopt: 'restart' }).existing(web()).nudge(EDIT);
    expect([w.rolls, w.nudge({ type: 'go' }).rolls]).toEqual([0, 1]);
  });
});

describe('going back to a revision', () => {
  const template = (w) => copy(w.stored.spec.template);

  test.each([
    ['from before adoption (R1a, R1b)', () => world().existing(web()).nudge()],
    ['from under another key', () => Object.assign(running(), { key: testKey(2) }).nudge()],
    ['that read no config', () => world().write(web({ envFrom: undefined }))],
  ])('%s gives the very same template', (_title, begin) => {
    const w = begin();
    const [first, manifest] = [
      template(w),
      web({ envFrom: w.stored.spec.template.spec.containers[0].envFrom }),
    ];
    expect(w.write(web({ image: 'app:2' })).decision.outcome).toBe('stamped');
    const second = template(w);
    w.write(web({ image: 'app:3' }));
    expect([template(w.write(manifest)), template(w.write(web({ image: 'app:2' })))]).toEqual([
      first,
      second,
    ]);
  });

  test('gives a stamp if the config has changed, since its old pods may still run', () => {
    const w = world()
      .existing(web())
      .nudge()
      .write(web({ image: 'app:2' }));
    expect(w.set(db('2')).write(web()).stamp).toBe(world().set(db('2')).write(web()).stamp);
  });

  test('by an undo can reach further back than the last', () => {
    const w = world()
      .existing(web({ image: 'app:2' }))
      .nudge();
    expect(w.write(web(), { type: 'undo' }).stamp).toBeUndefined();
    expect(w.set(db('2')).nudge().stamp).toBeDefined();
  });
});

test.each([
  ['Deployment', undefined],
  ['StatefulSet', expect.any(String)],
])('respelling an amount stamps a %s only if that starts pods (R1c)', (kind, stamp) => {
  const limited = (memory) => {
    const object = workload(kind, 'web', reading('secret/db'));
    object.spec.template.spec.containers[0].resources = { limits: { memory } };
    return object;
  };
  expect(world().existing(limited('1Gi')).nudge().write(limited('1073741824')).stamp).toEqual(
    stamp,
  );
});

describe('a record that was made for something else', () => {
  test('is not trusted in another namespace (R3a)', () => {
    const copied = Object.assign(new World(), { namespace: 'copy' }).set(app('1'), db('1'));
    expect(copied.existing(running().stored).nudge().rolls).toBe(0);
    expect(copied.set(db('2')).nudge().rolls).toBe(1);
  });

  const at = (second, fieldsV1) => ({
    managedFields: [{ time: new Date(second * 1000).toISOString(), fieldsV1 }],
  });

  test.each([
    ['before it, while the namespace was not enabled (R3b)', 10, 30, 0],
    ['after it', 25, 30, 1],
    ['before it, while only the webhook was down', 10, 5, 1],
  ])(
    'of a deploy that went unseen, with config written %s',
    (_title, writtenAt, enabledAt, rolls) => {
      const w = Object.assign(running(), { enabledAt }).set(app('2', at(writtenAt, {})));
      w.stored.spec.template.metadata.annotations.restartedAt = 'now';
      Object.assign(w.stored.metadata, at(20, { 'f:spec': { 'f:template': {} } }));
      expect(w.nudge().nudge().rolls).toBe(rolls);
      expect(w.set(app('3', at(1, {}))).nudge().rolls).toBe(rolls + 1);
    },
  );

  test.each([
    ['before', '4', 0],
    ['after', '6', 1],
  ])(
    'of an unseen deploy, with config from the same second and %s the label',
    (_title, resourceVersion, rolls) => {
      const w = Object.assign(running(), {
        enabledAt: Date.parse(at(20, {}).managedFields[0].time) / 1000,
        namespaceVersion: 5,
      });
      w.set(app('2', { ...at(20, {}), resourceVersion }));
      w.stored.spec.template.metadata.annotations.restartedAt = 'now';
      Object.assign(w.stored.metadata, at(20, { 'f:spec': { 'f:template': {} } }));
      expect(w.nudge().nudge().rolls).toBe(rolls);
    },
  );
});

describe('a record from a newer release', () => {
  const vault = { 'vault/db': '0123456789abcdef' };
  const waiting = { reason: 'budget', since: 1, sources: ['vault/db'] };
  const newer = (fields, annotations?) => {
    const w = running({ annotations });
    const record = {
      future: 'kept',
      ...w.record,
      sources: { ...vault, ...w.record.sources },
      ...fields,
    };
    w.stored.metadata.annotations[RECORD] = JSON.stringify(record);
    return w;
  };

  test.each([
    [{}],
    [{ waiting }],
    [{ waiting: { ...waiting, reason: 'hold' } }],
    [{ missing: ['vault/db'], cause: ['vault/db'], rollout: 'of another shape' }],
  ])('with %j needs no write, and still rolls for a change (R4)', (fields) => {
    const w = newer(fields);
    expect(w.admit(w.stored).patch).toEqual([]);
    expect(w.set(db('2')).nudge().nudge().rolls).toBe(1);
    expect(w.write(web({ image: 'app:2' })).record).toMatchObject({
      future: 'kept',
      sources: vault,
    });
  });

  test('keeps the unknown fields of a wait', () => {
    const fields = { waiting: { reason: 'queue', since: 1, sources: ['secret/db'], extra: 1 } };
    const w = newer(fields, { 'confighash.dev/hold': 'true' }).set(db('2')).nudge();
    expect(w.record.waiting).toEqual({ ...fields.waiting, reason: 'hold' });
  });

  test("loses unknown sources' digests with the key that they were made under", () => {
    const { record } = Object.assign(newer({}), { key: testKey(2) }).nudge();
    expect([record.future, Object.keys(record.sources)]).toEqual([
      'kept',
      ['configmap/app', 'secret/db'],
    ]);
  });
});

describe('annotations that nearly fill the limit', () => {
  const LIMIT = 256 * 1024;
  const sizeOf = ({ metadata }) => Object.entries(metadata.annotations).flat().join('').length;
  const padded = (bytes) => ({ pad: 'x'.repeat(bytes) });

  test('leave room for a roll (L5a)', () => {
    const { length } = running().stored.metadata.annotations[RECORD];
    const w = running({ annotations: padded(255 * 1024 - length - 10) });
    expect(w.set(db('2')).nudge().nudge().rolls).toBe(1);
  });

  test('never make a write too long (L5b)', () => {
    const many = Array.from({ length: 60 }, (_, index) => allOf(`configmap/app-${index}`, true));
    const w = running({ envFrom: many });
    for (const free of [10, 100, 1124, 1500, 3000]) {
      const incoming = web({ envFrom: many, annotations: padded(LIMIT - free) });
      const write = new WorkloadUpdate(
        describeWorkload('Deployment', w.stored, 'shop'),
        describeWorkload('Deployment', incoming, 'shop'),
        w.settings,
      );
      expect(sizeOf(incoming) + (carryForward(write).record?.length ?? 0)).toBeLessThan(LIMIT);
      expect(sizeOf(w.admit(incoming).object)).toBeLessThan(LIMIT);
    }
  });
});
