import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { discover } from '../../src/clusters/discovery.js';
import { DocumentReader } from '../../src/clusters/document.js';
import { hashCluster } from '../../src/clusters/hash.js';
import { canonical } from '../../src/clusters/value.js';
import { HashKey } from '../../src/sources/key.js';
import { argoConfig, argoSecret, kubeconfig, kubeSecret } from '../support/cluster-configs.js';

const RUNS = { seed: 20_240_611, numRuns: 400 };
const KEY = new HashKey(Buffer.alloc(32, 7));
const MARKER = 'zqmarkerqz';
const hash = (secret) => hashCluster(KEY, secret, discover(secret));

const json = fc.jsonValue({ maxDepth: 4, stringUnit: 'binary' });
const indent = fc.constantFrom('', ' ', '\t', '\r\n ');
const piece = fc.oneof(
  fc.constantFrom(...'{}[]:,-?&*!|>#%@"\'\\\n\r\t\0\ufeff', '<<: ', '---\n', '&a ', '*a', '!!map '),
  fc.string({ unit: 'binary', maxLength: 3 }),
);
const edits = fc.array(fc.tuple(fc.nat(), fc.nat(6), piece, fc.boolean()), {
  minLength: 1,
  maxLength: 4,
});
const mangle = (text, list) =>
  list.reduce((result, [at, cut, insert, marked]) => {
    const start = at % (result.length + 1);
    return result.slice(0, start) + insert + (marked ? MARKER : '') + result.slice(start + cut);
  }, text);

test('any JSON is read as JSON.parse reads it', () => {
  const agrees = fc.property(json, indent, (value, space) => {
    const text = JSON.stringify(value, null, space);
    const read = canonical(new DocumentReader().json(Buffer.from(text)));
    expect(JSON.parse(read)).toEqual(JSON.parse(text));
  });
  fc.assert(agrees, RUNS);
});

test('a kubeconfig hashes alike as YAML and as JSON, whatever its user holds', () => {
  const alike = fc.property(json, (value) => {
    const config = kubeconfig({ user: { extra: JSON.parse(JSON.stringify(value)) } });
    const yaml = stringify(config, { defaultStringType: 'QUOTE_DOUBLE' });
    const expected = hash(kubeSecret('a', JSON.stringify(config)));
    expect(hash(kubeSecret('a', yaml))).toEqual({ ...expected, error: undefined });
  });
  fc.assert(alike, { ...RUNS, numRuns: 150 });
});

test.each([
  ['an Argo CD config', JSON.stringify(argoConfig(), null, 1), (text) => argoSecret('a', text)],
  ['a kubeconfig', stringify(kubeconfig()), (text) => kubeSecret('a', text)],
])('%s that is mangled gets a hash or a known cause, and is never quoted', (_title, text, wrap) => {
  const outcomes = new Set();
  const survives = fc.property(edits, (list) => {
    const { server, ...answer } = hash(wrap(mangle(text, list)));
    outcomes.add(answer.error);
    expect(answer.configHash).toMatch(/^h[0-9a-f]{23}$/);
    expect(answer.error).not.toBe('the config cannot be parsed');
    expect(JSON.stringify(answer)).not.toContain(MARKER);
    expect(server ?? 'https://none').toMatch(/^https?:\/\/[\w.-]+(:\d+)?$/);
  });
  fc.assert(survives, RUNS);
  expect(outcomes).toContain(undefined);
  expect(outcomes.size).toBeGreaterThan(1);
});

test('any run of YAML punctuation or of bytes gets a known cause', () => {
  const noise = fc.oneof(
    fc.array(piece, { maxLength: 40 }).map((pieces) => Buffer.from(pieces.join(''))),
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  );
  const refused = fc.property(noise, (bytes) => {
    expect(hash(kubeSecret('a', bytes)).error).toMatch(/^the (kube)?config(?! cannot be parsed)/);
  });
  fc.assert(refused, { ...RUNS, numRuns: 1500 });
});
