import { X509Certificate } from 'node:crypto';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { certificatesIn, dnsNamesOf, isSignedBy } from '../../src/support/pem.js';
import { issue } from '../../src/server/issue.js';
import { extendBundle, nextStep } from '../../src/server/renewal.js';

const DAY = 86_400_000;
const START = Date.UTC(2030, 0, 1);
const day = (n) => START + n * DAY;
const dnsNames = ['a.svc'];
const facts = (now, more = {}) => ({ now, dnsNames, durationMs: 60 * DAY, ...more });

describe('renewing a certificate of 60 days', () => {
  let first, second, alone, both;
  beforeAll(async () => {
    first = await issue(dnsNames, day(0), 60 * DAY);
    second = await issue(dnsNames, day(40), 60 * DAY);
    alone = { bundle: first.ca, current: first };
    both = { bundle: extendBundle(first.ca, second.ca, day(40)), current: first, next: second };
  });

  test('a pair has its names and a CA of its own', () => {
    const leaf = new X509Certificate(first.cert);
    expect([dnsNamesOf(leaf), leaf.ca]).toEqual([dnsNames, false]);
    expect(certificatesIn(both.bundle).map((ca) => isSignedBy(leaf, ca))).toEqual([true, false]);
  });

  test('the next pair is staged on day 40 and served on day 50', () => {
    const publishedAt = day(40);
    expect(nextStep(alone, facts(day(39)))).toEqual({ type: 'wait', until: day(40) });
    expect(nextStep(alone, facts(day(40)))).toEqual({ type: 'stage', dnsNames });
    expect(nextStep(both, facts(day(41), { publishedAt }))).toEqual({
      type: 'wait',
      until: day(50),
    });
    expect(nextStep(both, facts(day(50), { publishedAt }))).toEqual({
      type: 'promote',
      pair: second,
    });
  });

  test('it is not served until API servers can know its CA, unless the old one has expired', () => {
    expect(nextStep(both, facts(day(55)))).toEqual({ type: 'wait', until: day(60) });
    const justNow = facts(day(55), { publishedAt: day(55) });
    expect(nextStep(both, justNow)).toEqual({ type: 'wait', until: day(55) + 10_000 });
    expect(nextStep(both, facts(day(60))).type).toBe('promote');
  });

  test('new names are staged at once, and replicas with the old ones accept the result', async () => {
    const step = nextStep(alone, facts(day(1), { dnsNames: ['b.svc'] }));
    expect(step).toEqual({ type: 'stage', dnsNames: ['b.svc', 'a.svc'] });
    const renamed = await issue(step.dnsNames, day(1), 60 * DAY);
    expect(nextStep({ bundle: renamed.ca, current: renamed }, facts(day(1))).type).toBe('wait');
  });

  test.each([
    ['an empty Secret', () => ({ bundle: '', current: { cert: '', key: '' } }), 1],
    ['garbage', () => ({ ...alone, current: { cert: 'x', key: 'y' } }), 1],
    ["another pair's key", () => ({ ...alone, current: { ...first, key: second.key } }), 1],
    ['a pair that the bundle does not verify', () => ({ ...alone, bundle: second.ca }), 1],
    ['a state that has wholly expired', () => both, 100],
  ])('%s is replaced at once', (_name, state, now) => {
    expect(nextStep(state(), facts(day(now)))).toEqual({ type: 'replace', dnsNames });
  });

  test('a CA leaves the bundle only after it has expired', () => {
    const size = (now) => certificatesIn(extendBundle(both.bundle, second.ca, now)).length;
    expect([size(day(59)), size(day(61))]).toEqual([3, 2]);
  });
});
