import { describe, expect, test } from '@jest/globals';
import { configMap, keyOf, reading, secret, workload } from '../support/objects.js';
import { World } from '../support/world.js';

const R = 'reloader.stakater.com';
const WAVE = 'wave.pusher.com';
const COMPAT = { compat: ['reloader', 'wave'], optIn: 'annotated' };

const web = (annotations, options = {}) =>
  workload('Deployment', 'web', {
    ...reading('configmap/app', 'secret/db'),
    annotations,
    ...options,
  });

/** The objects whose change rolls the workload. It references configmap/app and secret/db. */
function watched(annotations, { on = {}, settings = {}, others = [], ...options } = {}) {
  const ids = ['configmap/app', 'secret/db', 'configmap/flags', 'secret/token', ...others];
  const object = (id, k) => {
    const [kind, ...rest] = id.split('/');
    const metadata = { annotations: on[id], namespace: rest.at(-2) };
    return (kind === 'secret' ? secret : configMap)(rest.at(-1), { k }, metadata);
  };
  const rolls = (id) =>
    new World({ ...COMPAT, ...settings })
      .set(...ids.map((each) => object(each, '1')))
      .existing(web(annotations, options))
      .nudge()
      .set(object(id, '2'))
      .nudge().rolls;
  return ids.filter(rolls).join(' ');
}

const BOTH = 'configmap/app secret/db';

describe('Reloader', () => {
  test.each(['1', 't', 'T', 'true', 'True', 'TRUE'])(
    'auto: %j watches what is referenced',
    (value) => {
      expect(watched({ [`${R}/auto`]: value })).toBe(BOTH);
    },
  );

  test.each(['false', '', ' true', 'yes', 'tRUE'])('auto: %j watches nothing', (value) => {
    expect(watched({ [`${R}/auto`]: value }, { settings: { optIn: 'all' } })).toBe('');
  });

  test('a typed auto watches its kind', () => {
    expect(watched({ [`configmap.${R}/auto`]: 'true' })).toBe('configmap/app');
    expect(watched({ [`secret.${R}/auto`]: 'true' })).toBe('secret/db');
  });

  test('reload names objects that need no reference', () => {
    const annotations = {
      [`configmap.${R}/reload`]: ' flags , none',
      [`secret.${R}/reload`]: 'token',
    };
    expect(watched(annotations)).toBe('configmap/flags secret/token');
  });

  test('a named object counts whole, and under auto only the keys that are read', () => {
    const rolls = (annotations) =>
      new World(COMPAT)
        .set(secret('db', { k: '1' }))
        .write(web(annotations, { envFrom: [], env: [keyOf('secret/db', 'k')] }))
        .set(secret('db', { k: '1', dummy: 'bump' }))
        .nudge().rolls;
    expect([rolls({ [`secret.${R}/reload`]: 'db' }), rolls({ [`${R}/auto`]: 'true' })]).toEqual([
      1, 0,
    ]);
  });

  test('search needs match on a referenced object, both exactly "true"', () => {
    const match = { [`${R}/match`]: 'true' };
    const on = {
      'secret/db': match,
      'secret/token': match,
      'configmap/app': { [`${R}/match`]: 'True' },
    };
    expect(watched({ [`${R}/search`]: 'true' }, { on })).toBe('secret/db');
    expect(watched({ [`${R}/search`]: 'True' }, { on })).toBe('');
  });

  test('ignore counts on the object only, exactly "true", and beats a name', () => {
    const on = {
      'secret/db': { [`${R}/ignore`]: 'true' },
      'configmap/app': { [`${R}/ignore`]: 'True' },
    };
    const annotations = {
      [`${R}/auto`]: 'true',
      [`${R}/ignore`]: 'true',
      [`secret.${R}/reload`]: 'db',
    };
    expect(watched(annotations, { on })).toBe('configmap/app');
  });

  test('exclude lists literal names, on the workload only, and beats a name', () => {
    const exclude = {
      [`secrets.exclude.${R}/reload`]: 'x, db ',
      [`configmaps.exclude.${R}/reload`]: 'a.*',
    };
    const auto = { [`${R}/auto`]: 'true', [`secret.${R}/reload`]: 'db' };
    expect(watched({ ...auto, ...exclude })).toBe('configmap/app');
    expect(watched(auto, { templateAnnotations: exclude })).toBe(BOTH);
  });

  test("the template's annotations count, for each kind that the workload's say nothing of", () => {
    const options = { templateAnnotations: { [`${R}/auto`]: 'true' } };
    expect(watched({}, options)).toBe(BOTH);
    expect(watched({ [`secret.${R}/reload`]: '' }, options)).toBe('configmap/app');
    expect(watched({ [`${R}/search`]: '' }, options)).toBe('');
  });

  test('auto: "false" overrides no named, typed or search trigger', () => {
    const off = { [`${R}/auto`]: 'false' };
    const on = { 'secret/db': { [`${R}/match`]: 'true' } };
    expect(watched({ ...off, [`secret.${R}/reload`]: 'db' })).toBe('secret/db');
    expect(watched({ ...off, [`secret.${R}/auto`]: 'true' })).toBe('secret/db');
    expect(watched({ ...off, [`${R}/search`]: 'true' }, { on })).toBe('secret/db');
  });

  test.each([
    ['a.b', 'configmap/a-b'],
    ['foo|bar', 'configmap/foo-x'],
    ['(?i)APP', 'configmap/app'],
    ['*', 'configmap/app configmap/flags configmap/a-b configmap/foo-x'],
    ['fla, (, flags, (?=a)app', 'configmap/flags'],
  ])('the pattern %s matches %s', (pattern, expected) => {
    const others = ['configmap/a-b', 'configmap/foo-x'];
    expect(watched({ [`configmap.${R}/reload`]: pattern }, { others })).toBe(expected);
  });

  test('a bad pattern is named, and one that would backtrack for ever is harmless', () => {
    const w = new World(COMPAT)
      .set(secret('a'.repeat(250), {}))
      .write(web({ [`secret.${R}/reload`]: '(a+)+b, (' }));
    expect(w.decision.warnings).toEqual([`secret.${R}/reload: "(" is not a usable RE2 pattern`]);
    expect(w.record).toBeUndefined();
  });

  test('an object that comes to match, or goes, is no roll, and nor is a Helm release', () => {
    const release = (status) => secret('sh.helm.release.v1.web.v1', { release: status });
    const w = new World(COMPAT)
      .set(secret('db', { k: '1' }))
      .write(web({ [`secret.${R}/reload`]: '*' }));
    w.set(secret('new', { k: '1' }), release('pending'))
      .nudge()
      .set(release('deployed'))
      .nudge();
    expect(w.remove('secret/new').nudge().rolls).toBe(0);
    expect(Object.keys(w.record.sources)).toEqual(['secret/db']);
  });

  test('a named object that is re-created rolls only for other bytes', () => {
    const w = new World(COMPAT)
      .set(secret('token', { k: '1' }))
      .write(web({ [`secret.${R}/reload`]: 'token' }));
    expect(
      w
        .remove('secret/token')
        .nudge()
        .set(secret('token', { k: '1' }))
        .nudge().rolls,
    ).toBe(0);
    expect(
      w
        .remove('secret/token')
        .nudge()
        .set(secret('token', { k: '2' }))
        .nudge().rolls,
    ).toBe(1);
  });

  test('pause-period waits from the first change and then rolls once, on Deployments only', () => {
    const annotations = { [`secret.${R}/auto`]: 'true', [`deployment.${R}/pause-period`]: '1h30m' };
    const open = (kind) =>
      new World(COMPAT).set(secret('db', { k: '1' })).write({ ...web(annotations), kind });
    const change = (w, k, minutes) =>
      w
        .later(minutes * 60_000)
        .set(secret('db', { k }))
        .nudge();
    const w = open('Deployment');
    expect([change(w, '2', 600).rolls, change(w, '3', 89).rolls]).toEqual([0, 0]);
    expect([w.record.waiting.reason, w.stored.spec.paused]).toEqual(['min-interval', undefined]);
    expect([change(w, '3', 1).rolls, change(w, '4', 600).rolls]).toEqual([1, 1]);
    expect(change(open('StatefulSet'), '2', 0).rolls).toBe(1);
  });
});

describe('Wave', () => {
  const on = { [`${WAVE}/update-on-config-change`]: 'true' };

  test('opts in on the workload only', () => {
    expect(watched(on)).toBe(BOTH);
    expect(watched({}, { templateAnnotations: on })).toBe('');
    expect(
      watched({ [`${WAVE}/update-on-config-change`]: 'false' }, { settings: { optIn: 'all' } }),
    ).toBe('');
  });

  test('extras are whole and optional, and need the opt-in', () => {
    const extras = {
      [`${WAVE}/extra-configmaps`]: 'flags,absent',
      [`${WAVE}/extra-secrets`]: 'shop/token',
    };
    expect(watched({ ...on, ...extras })).toBe(`${BOTH} configmap/flags secret/token`);
    expect(watched(extras)).toBe('');
  });

  test("another namespace's object counts only if an administrator has listed it", () => {
    const annotations = { ...on, [`${WAVE}/extra-secrets`]: 'infra/ca, vault/root' };
    const options = {
      others: ['secret/infra/ca', 'secret/vault/root'],
      settings: { sharedNamespaces: ['infra'] },
    };
    expect(watched(annotations, options)).toBe(`${BOTH} secret/infra/ca`);
    expect(new World(COMPAT).write(web(annotations)).decision.warnings.join()).toMatch(
      /"vault" is not in --shared/,
    );
  });
});

describe('during a migration', () => {
  test('workloads without their annotations follow --opt-in', () => {
    expect(watched({})).toBe('');
    expect(watched({}, { settings: { optIn: 'all' } })).toBe(BOTH);
    expect(watched({ 'confighash.dev/enabled': 'true' })).toBe(BOTH);
  });

  test('their annotations mean nothing without --compat', () => {
    expect(
      watched({ [`secret.${R}/reload`]: 'token' }, { settings: { compat: [], optIn: 'all' } }),
    ).toBe(BOTH);
  });

  test('what they left on a pod template stays, and changing the flags rolls nothing', () => {
    const env = [{ name: 'STAKATER_APP_CONFIGMAP', value: 'abc' }];
    const templateAnnotations = {
      [`${R}/last-reloaded-from`]: '{}',
      [`${WAVE}/config-hash`]: 'abc',
    };
    const object = web({ [`secret.${R}/reload`]: 'db, token' }, { env, templateAnnotations });
    const w = new World(COMPAT)
      .set(configMap('app', {}), secret('db', {}), secret('token', {}))
      .existing(object)
      .nudge();
    Object.assign(w.settings, { compat: [], optIn: 'all' });
    expect(w.nudge().stored.spec.template).toEqual(object.spec.template);
  });
});
