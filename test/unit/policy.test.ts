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
import { describeConfigPolicy } from '../../src/policy/config-policy.js';
import { describePolicy } from '../../src/policy/describe.js';
import { resolvePolicy } from '../../src/policy/resolve.js';

const web = (annotations, onTemplate = {}) => ({
  ...describeWorkload('Deployment', {
    metadata: { name: 'web', namespace: 'shop', annotations },
    spec: { replicas: 0, template: { metadata: { annotations: onTemplate } } },
  }),
  labels: { tier: 'api' },
});
const own = (name, spec) => describeConfigPolicy('ConfigPolicy', { metadata: { name }, spec });
const shared = (name, spec) =>
  describeConfigPolicy('ClusterConfigPolicy', { metadata: { name }, spec });
const resolve = (workload, annotations = {}, settings = {}, policies = []) => {
  const inherited = { annotations, policies };
  const policy = resolvePolicy(workload, inherited, { ...DEFAULT_SETTINGS, ...settings });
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
    warnings: [expect.stringMatching(/ignore has no effect as an annotation of the Namespace/)],
  });
});

test('six origins give way to each other in the documented order', () => {
  const set = { minInterval: '1m' };
  const annotated = { [MIN_INTERVAL]: '1m' };
  const winners = [0, 1, 2, 3, 4, 5].map((removed) => {
    const policies = [
      ...(removed < 5 ? [shared('a-default', set)] : []),
      ...(removed < 1 ? [shared('rule', { ...set, enforce: true })] : []),
      ...(removed < 3 ? [own('first', set), own('second', set)] : []),
    ];
    const [workload, namespace] = [removed < 2 ? annotated : {}, removed < 4 ? annotated : {}];
    return resolve(web(workload), namespace, {}, policies).minInterval.from;
  });
  expect(winners).toEqual([
    'ClusterConfigPolicy/rule',
    'Deployment/web',
    'ConfigPolicy/first',
    'Namespace/shop',
    'ClusterConfigPolicy/a-default',
    'default',
  ]);
});

test('each setting is resolved by itself, from the policies that select the workload', () => {
  const tier = (operator, ...values) => ({ matchExpressions: [{ key: 'tier', operator, values }] });
  const policies = [
    own('a', { selector: tier('NotIn', 'api'), hold: true }),
    own('b', { selector: { matchLabels: { tier: 'api' } }, window: '0 2 * * * Mars/Olympus 1h' }),
    own('c', { selector: tier('In', 'api', 'db'), window: '0 3 * * * 1h' }),
    own('d', { hold: false, window: '0 4 * * * 1h', ignoreSources: ['configmap/ca-*'] }),
  ];
  expect(resolve(web({}), { [HOLD]: 'true' }, {}, policies)).toMatchObject({
    hold: { value: false, from: 'ConfigPolicy/d' },
    window: { value: '0 3 * * * 1h', from: 'ConfigPolicy/c' },
    ignoreSources: { value: ['configmap/ca-*'], from: 'ConfigPolicy/d' },
  });
  expect(policies[1].problems).toMatchObject([{ reason: 'InvalidWindow' }]);
});

test.each([
  [0, 2, { value: 2, from: 'ConfigPolicy/a' }],
  [5, 2, { value: 2, from: 'ConfigPolicy/a' }],
  [5, 9, { value: 5, from: '--max-concurrent-rollouts' }],
  [5, 0, { value: 5, from: '--max-concurrent-rollouts' }],
])('under a ceiling of %d, a policy that asks for waves of %d gets %j', (flag, asked, wanted) => {
  const policies = [own('a', { maxConcurrentRollouts: asked })];
  const policy = resolve(web({}), {}, { maxConcurrentRollouts: flag }, policies);
  expect(policy.maxConcurrentRollouts).toEqual(wanted);
});

test.each([
  ['yes', true],
  ['True', true],
  ['', true],
  ['no', false],
  ['False', false],
  ['0', false],
])('hold: "%s" is warned of, and whether it holds is %s', (text, value) => {
  expect(resolve(web({}), { [HOLD]: text })).toMatchObject({
    hold: { value },
    warnings: [expect.stringContaining(`${HOLD}: "${text}"`)],
  });
});

test.each([
  ['confighash.dev/windw', WINDOW],
  ['confighash.dev/minInterval', MIN_INTERVAL],
  ['confighash.io/hold', HOLD],
  ['confighash.dev/ignore-source', 'confighash.dev/ignore-sources'],
])('%s is taken for a misspelt %s, wherever it is', (name, real) => {
  const typo = { [name]: 'x' };
  for (const { warnings } of [resolve(web(typo)), resolve(web({}), typo), resolve(web({}, typo))])
    expect(warnings).toEqual([expect.stringMatching(`^${name}.* the nearest is ${real}$`)]);
});

test('a setting on the pod template is warned of, unless the workload has it too', () => {
  const ignore = { 'confighash.dev/ignore': 'true' };
  expect(resolve(web({}, ignore)).warnings).toEqual([
    expect.stringMatching(/put it on the Deployment itself, or write a ConfigPolicy with ignoreS/),
  ]);
  expect(resolve(web(ignore, ignore)).warnings).toEqual([]);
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
  expect(readers).toEqual(['policy/misplaced.ts', 'policy/resolve.ts', 'policy/table.ts']);
});
