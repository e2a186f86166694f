import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { EVICT, HOLD, MIN_INTERVAL, ON_FAILURE, PIN, WINDOW } from '../../src/base/names.js';
import { DEFAULT_SETTINGS } from '../../src/base/settings.js';
import {
  describeReferencingRollout,
  withReferencingRollout,
} from '../../src/kinds/workload-ref.js';
import { describeWorkload } from '../../src/kinds/workload.js';
import { describePolicy } from '../../src/policy/describe.js';
import { resolvePolicy } from '../../src/policy/resolve.js';

const web = (annotations) =>
  describeWorkload('Deployment', {
    metadata: { name: 'web', namespace: 'shop', annotations },
    spec: { replicas: 0 },
  });
const resolve = (workload, namespace = {}, settings = {}) => {
  const policy = resolvePolicy(workload, namespace, { ...DEFAULT_SETTINGS, ...settings });
  return { ...describePolicy(policy), warnings: policy.warnings };
};

test('each value comes from the workload, else its namespace, else a flag, and says which', () => {
  const namespace = { [HOLD]: 'true', [MIN_INTERVAL]: '30m', 'confighash.dev/ignore': 'true' };
  expect(resolve(web({ [HOLD]: 'false' }), namespace, { maxConcurrentRollouts: 3 })).toMatchObject({
    hold: { value: false, from: 'Deployment/web' },
    minInterval: { value: '30m', from: 'Namespace/shop' },
    ignore: { value: false, from: 'default' },
    maxConcurrentRollouts: { value: 3, from: '--max-concurrent-rollouts' },
    flapLimit: { value: '5/10m', from: '--flap-limit' },
    warnings: [],
  });
});

test('a value that cannot be parsed is warned of, and the next origin decides', () => {
  expect(resolve(web({ [WINDOW]: 'at night' }), { [WINDOW]: '0 2 * * * 2h' })).toMatchObject({
    window: { value: '0 2 * * * 2h', from: 'Namespace/shop' },
    warnings: [`${WINDOW}: "at night" is not CRON [ZONE] DURATION`],
  });
});

test('an annotation whose flag is off has that flag as its origin', () => {
  const asked = web({ [PIN]: 'true', [EVICT]: 'true' });
  expect(resolve(asked, {}, { evict: true })).toMatchObject({
    pin: { value: false, from: '--pinning' },
    evict: { value: true, from: 'Deployment/web' },
    warnings: [`${PIN} has no effect, since the server runs without --pinning`],
  });
});

test('a rollback without pins is warned of', () => {
  expect(
    resolve(web({ [ON_FAILURE]: 'rollback' }), {}, { pinning: ['configmaps'] }).warnings,
  ).toEqual([`${ON_FAILURE} has no effect without ${PIN}`]);
});

test('the Argo Rollout that refers to a Deployment sets what that does not', () => {
  const rollout = describeReferencingRollout({
    metadata: { name: 'canary', annotations: { [HOLD]: 'true', [MIN_INTERVAL]: '1h' } },
    spec: { workloadRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' } },
  });
  expect(resolve(withReferencingRollout(web({ [MIN_INTERVAL]: '5m' }), rollout))).toMatchObject({
    hold: { value: true, from: 'Rollout/canary' },
    minInterval: { value: '5m', from: 'Deployment/web' },
  });
});

test('only the resolver reads these annotations', () => {
  const NAMES = 'HOLD|MIN_INTERVAL|WINDOW|PIN|ON_FAILURE|EVICT|STRATEGY|ON_CHANGE|\\w+_SOURCES';
  // A message may name one, as in `${HOLD} is set`.
  const use = new RegExp(
    `\\[(?:names\\.)?(?:${NAMES})\\]|\\b(?:${NAMES}) in |, (?:${NAMES})[,)] ?\\w*\\)`,
  );
  const readers = readdirSync('src', { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .filter((name) => use.test(readFileSync(join('src', name), 'utf8')));
  expect(readers).toEqual(['policy/table.ts']);
});
