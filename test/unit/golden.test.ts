// Clusters hold stamps and records in this format. If a test here fails, the change would restart
// pods or forget their config on upgrade: add a format version and keep reading this one.
import { createHmac } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { formatRecord, parseRecord } from '../../src/stamping/record/record.js';
import { allOf, base64, configMap, keyOf, secret, workload } from '../support/objects.js';
import { World } from '../support/world.js';

const STAMP = 'h9b8cd52fac939625018e7dd';
const RECORD =
  '{"v":1,"key":"e903c20cfccb","sources":{"configmap/app":"b4be24869a24592b","configmap/flags":"99665747e19a1cb8 +beta","secret/db":"18ef1f2495065858 -non*","secret/optional":"d329d2ea360ec39b"},"missing":["secret/late"]}';

const config = [
  { ...configMap('app', { mode: 'fast', grüße: 'ünï' }), binaryData: { blob: base64([0, 255]) } },
  secret('db', { password: 'hunter2', nonce: '1', unread: 'x' }),
  configMap('flags', { beta: 'on', alpha: 'off' }),
];
const web = (options = {}) =>
  workload('Deployment', 'web', {
    env: [keyOf('secret/db', 'password'), keyOf('secret/db', 'nonce')],
    envFrom: [allOf('configmap/app'), allOf('secret/optional', true), allOf('secret/late')],
    volumes: [{ name: 'v', configMap: { name: 'app' } }],
    volumeMounts: [{ name: 'v' }],
    ...options,
    annotations: {
      'confighash.dev/ignore-sources': 'secret/db:non*',
      'confighash.dev/extra-sources': 'configmap/flags:beta',
      ...options.annotations,
    },
  });

test('a workload gets the pinned stamp and record', () => {
  const { stamp, stored } = new World().set(...config).write(web());
  const added =
    ',"namespace":"shop","template":"11f0e98793a3","notes":{"prints":{"b4be24":"PndsKduQb","d329d2":""}}}';
  expect(stamp).toBe(STAMP);
  expect(stored.metadata.annotations['confighash.dev/sources']).toBe(RECORD.slice(0, -1) + added);
});

test('a workload that was stored in this format needs no write', () => {
  const stored = web({
    annotations: { 'confighash.dev/sources': RECORD },
    templateAnnotations: { 'confighash.dev/config-hash': STAMP },
  });
  expect(
    new World()
      .set(...config)
      .existing(stored)
      .admit(stored).patch,
  ).toEqual([]);
});

test('a digest is what the documented framing gives, without the library', () => {
  const hmac = (purpose, fields, bytes = '') => {
    const all = [`confighash/v1/${purpose}`, ...fields];
    const framed = `array:${all.length}:${all.map((each) => `string:${each.length}:${each}`).join('')}`;
    return createHmac('sha256', Buffer.alloc(32, 1))
      .update(framed + bytes)
      .digest('hex');
  };
  const value = hmac('value', ['shop', 'secret', 'db', 'password'], 'hunter2');
  const digest = hmac('source', ['shop', 'secret', 'db', 'keys', 'password', value]).slice(0, 16);
  expect(JSON.parse(RECORD).sources['secret/db']).toBe(`${digest} -non*`);
});

test('every field of a record is read back', () => {
  const text =
    '{"v":1,"key":"0123456789ab","annotation":"example.com/hash","sources":{"secret/other/ca":"0123456789abcdef +* -a* ~"},"missing":["secret/db"],"rolls":[1893456000],"cause":["secret/db"],"waiting":{"reason":"halted","since":1893456001,"sources":["secret/db"],"until":1893456002,"by":"deployment/web","change":"h0","released":1893456003,"adopt":true}}';
  expect(formatRecord(parseRecord(text))).toBe(text);
});
