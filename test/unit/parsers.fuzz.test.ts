import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseDuration } from '../../src/base/duration.js';
import { matchesGlob } from '../../src/base/glob.js';
import { closedUntil, parseWindow } from '../../src/policy/window.js';
import { formatRecord, parseRecord } from '../../src/stamping/record/record.js';
import { parseBounded } from '../../src/webhook/limits.js';
import { SEEDED } from '../support/arbitraries.js';
import { configMap, reading, secret, workload } from '../support/objects.js';
import { World } from '../support/world.js';

const MANY = { ...SEEDED, numRuns: Number(process.env.CONFIGHASH_TEST_FUZZ_RUNS ?? 2000) };

/** Text made mostly of a grammar's own tokens, so that it gets past the first check. */
const soup = (...tokens) =>
  fc
    .array(
      fc.oneof(
        { weight: 12, arbitrary: fc.constantFrom(...tokens) },
        fc.string({ unit: 'binary', maxLength: 2 }),
      ),
    )
    .map((parts) => parts.join(''));

const web = (annotations) =>
  workload('Deployment', 'web', { ...reading('configmap/app', 'secret/db'), annotations });
const world = () =>
  new World({ compat: ['reloader', 'wave'], sharedNamespaces: ['app'] }).set(
    configMap('app', { k: '1' }),
    secret('db', { k: '1' }),
  );

test('no annotation value throws, rolls, breaks the record or makes an unprintable warning', () => {
  const names = [
    ...[
      'ignore',
      'enabled',
      'ignore-sources',
      'extra-sources',
      'hold',
      'min-interval',
      'window',
    ].map((name) => `confighash.dev/${name}`),
    ...['secret.', 'configmaps.exclude.'].map((prefix) => `${prefix}reloader.stakater.com/reload`),
    'deployment.reloader.stakater.com/pause-period',
    'wave.pusher.com/extra-secrets',
  ];
  const value = soup(
    'secret/',
    'configmap/',
    '*/',
    'app',
    'db',
    ':',
    'k',
    '*',
    ',',
    ' ',
    '/',
    '..',
    '-',
    '+',
    '~',
    '(',
    '|',
    '\\',
    '{9}',
    '\n',
    'true',
    '5m',
    '__proto__',
  );
  fc.assert(
    fc.property(fc.dictionary(fc.constantFrom(...names), value, { maxKeys: 3 }), (annotations) => {
      const w = world()
        .write(web({}))
        .write(web({ ...annotations, 'wave.pusher.com/update-on-config-change': 'true' }));
      for (const warning of w.decision.warnings) expect(warning).toMatch(/^[ -~]{1,120}$/);
      const text = w.stored.metadata.annotations['confighash.dev/sources'];
      expect(text && formatRecord(parseRecord(text))).toBe(text);
      expect(w.nudge().write(web({})).rolls).toBe(0);
    }),
    MANY,
  );
});

test('a damaged record is either refused or read as one that formats to itself, and the rule repairs it', () => {
  const w = world()
    .write(web({ 'confighash.dev/ignore-sources': '*/app:x*' }))
    .set(secret('db', { k: '2' }))
    .nudge();
  const valid = w
    .annotate({ 'confighash.dev/hold': 'true' })
    .set(secret('db', { k: '3' }))
    .nudge().stored.metadata.annotations['confighash.dev/sources'];
  const spliced = fc
    .tuple(
      fc.nat(valid.length),
      fc.nat(3),
      soup('"', ' ', '+', '-', '9', 'e9', '/', ',', 'null', '[]', '{}').map((text) =>
        text.slice(0, 4),
      ),
    )
    .map(([at, length, text]) => valid.slice(0, at) + text + valid.slice(at + length));
  const retyped = fc
    .tuple(
      fc.constantFrom(...Object.keys(JSON.parse(valid)), 'annotation', 'missing'),
      fc.jsonValue(),
    )
    .map(([field, json]) => JSON.stringify({ ...JSON.parse(valid), [field]: json }));
  let accepted = 0;
  fc.assert(
    fc.property(fc.oneof(spliced, retyped, fc.json()), (text) => {
      const record = parseRecord(text);
      if (record) {
        accepted++;
        expect(parseRecord(formatRecord(record))).toEqual(record);
      }
      const repaired = world()
        .existing(web({ 'confighash.dev/sources': text }))
        .nudge();
      expect(repaired.admit(repaired.stored).patch).toEqual([]);
    }),
    MANY,
  );
  expect(accepted).toBeGreaterThan(50);
});

test('a duration is the sum of its terms, and other text is refused or within bounds', () => {
  const term = fc.tuple(
    fc.nat(999),
    fc.constantFrom(['ms', 1], ['s', 1000], ['m', 60_000], ['h', 3_600_000]),
  );
  fc.assert(
    fc.property(fc.array(term, { minLength: 1, maxLength: 5 }), (terms) => {
      const text = terms.map(([amount, [unit]]) => amount + unit).join('');
      expect(parseDuration(text)).toBe(
        terms.reduce((sum, [amount, [, ms]]) => sum + amount * ms, 0),
      );
    }),
    MANY,
  );
  fc.assert(
    fc.property(soup('1', '0', '.', 'h', 'm', 's', '-', '+', 'e', ' ', '99999'), (text) => {
      const ms = parseDuration(text);
      expect(ms === undefined || (ms >= 0 && ms < 2 ** 35 && /^\+?[\d.]/.test(text))).toBe(true);
    }),
    MANY,
  );
  expect(['', '5', '-1s', '1d', '1 s', 's', '.s', '1e3s'].map(parseDuration)).toEqual(
    Array(8).fill(undefined),
  );
  expect(['0', '1.5h', '.5s'].map(parseDuration)).toEqual([0, 5_400_000, 500]);
});

test('a window that parses is open now, or opens later and is open then', () => {
  const field = fc.oneof(
    { weight: 3, arbitrary: fc.constantFrom('*', '1', '2') },
    soup('*', '1', '30', '31', '-', '/', ',', 'L', '#', 'W', '?', 'MON', '0').map((text) =>
      text.slice(0, 4),
    ),
  );
  const zone = fc.constantFrom(
    '',
    'UTC',
    'America/New_York',
    'Australia/Lord_Howe',
    'Nowhere',
    '*',
  );
  const time = fc
    .integer({ min: 1_800_000_000, max: 2_000_000_000 })
    .map((seconds) => seconds * 1000);
  let accepted = 0;
  fc.assert(
    fc.property(
      fc.array(field, { minLength: 5, maxLength: 5 }),
      zone,
      time,
      (fields, timezone, now) => {
        const window = parseWindow([...fields, timezone, '45m'].join(' '));
        const opens = window && closedUntil(window, now);
        if (opens === undefined) return;
        accepted++;
        expect(opens).toBeGreaterThan(now);
        expect(closedUntil(window, opens)).toBeUndefined();
      },
    ),
    { ...MANY, numRuns: MANY.numRuns / 4 },
  );
  expect(accepted).toBeGreaterThan(20);
  expect(['0 0 30 2 * 1h', '0 2 * * *', '@daily 1h', '0 2 * * * 0'].map(parseWindow)).toEqual(
    Array(4).fill(undefined),
  );
});

test('a glob agrees with the regular expression that it stands for', () => {
  const text = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });
  fc.assert(
    fc.property(text('a', 'b', '*'), text('a', 'b'), (glob, name) => {
      expect(matchesGlob(glob, name)).toBe(
        new RegExp(`^${glob.replaceAll('*', '.*')}$`).test(name),
      );
    }),
    MANY,
  );
});

test('brackets inside strings do not count as nesting', () => {
  fc.assert(
    fc.property(soup('[', '{', '"', '\\'), fc.jsonValue({ maxDepth: 5 }), (text, json) => {
      const body = JSON.stringify([text, text.repeat(200), json]);
      expect(parseBounded(Buffer.from(body))).toEqual(JSON.parse(body));
    }),
    SEEDED,
  );
});
