import { expect, test } from '@jest/globals';
import { progressOf } from '../../src/controller/progress.js';
import { planWaves } from '../../src/controller/waves.js';

const NOW = 10_000;
const candidate = (key, fields = {}) => ({
  key,
  sources: ['db'],
  since: NOW,
  health: 'healthy',
  granted: false,
  ...fields,
});
const rollout = (key, state, fields = {}) => ({
  key,
  name: key,
  at: NOW,
  sources: ['db'],
  state,
  superseded: [],
  ...fields,
});
const queue = ['a', 'b', 'c'].map((key) => candidate(key));

test.each([
  ['one goes first', [], queue, 'a:go'],
  ['the rest wait for it', [rollout('x', 'running')], queue, ''],
  [
    'a turn that was granted counts as running',
    [],
    [candidate('z', { granted: true }), ...queue],
    'z:go',
  ],
  ['then they fill the slots', [rollout('x', 'complete')], queue, 'a:go b:go'],
  [
    'slots are shared with other changes',
    [rollout('x', 'complete'), rollout('y', 'running', { sources: ['tls'] })],
    queue,
    'a:go',
  ],
  ['an old success proves nothing', [rollout('x', 'complete', { at: 1 })], queue, 'a:go'],
  [
    'nor does one of an earlier version',
    [rollout('x', 'complete', { superseded: ['db'] })],
    queue,
    'a:go',
  ],
  [
    'a failure halts its change alone',
    [rollout('x', 'failed')],
    [candidate('a'), candidate('b', { sources: ['tls'] })],
    'a:halt b:go',
  ],
  [
    'an old failure halts nothing and keeps no slot',
    [rollout('x', 'failed', { at: 1 })],
    queue,
    'a:go',
  ],
  [
    'a release forgives it',
    [rollout('x', 'failed')],
    [candidate('a', { released: NOW + 1 })],
    'a:go',
  ],
  [
    'the broken one tries the fix first',
    [rollout('x', 'failed', { superseded: ['db'] })],
    [...queue, candidate('x', { health: 'recovering' })],
    'x:go',
  ],
  [
    'nothing is decided while a failure is unclear',
    [rollout('x', 'failed', { superseded: 'unknown' })],
    queue,
    '',
  ],
  ['the unhealthy go last', [], [candidate('a', { health: 'unhealthy' }), candidate('b')], 'b:go'],
  [
    'the idle take no slot and are not the first',
    [],
    [candidate('a', { health: 'idle' }), candidate('b')],
    'a:go b:go',
  ],
])('%s', (_title, rollouts, candidates, expected) => {
  const verdicts = [...planWaves(rollouts, candidates, 2)].map(
    ([key, { type }]) => `${key}:${type}`,
  );
  expect(verdicts.join(' ')).toBe(expected);
});

const exceeded = (lastUpdateTime) => [
  { type: 'Progressing', reason: 'ProgressDeadlineExceeded', lastUpdateTime },
];
const updated = { replicas: 2, updatedReplicas: 2, availableReplicas: 2 };
const partition = (at) => ({ updateStrategy: { rollingUpdate: { partition: at } } });

test.each([
  ['Deployment', {}, updated, 'complete'],
  ['Deployment', {}, { ...updated, observedGeneration: 1 }, 'progressing'],
  ['Deployment', {}, { ...updated, replicas: 3 }, 'progressing'],
  ['Deployment', {}, { conditions: exceeded('2030-01-01T00:00:00Z') }, 'failed'],
  ['Deployment', {}, { conditions: exceeded('1970-01-01T00:00:01Z') }, 'progressing'],
  ['Deployment', { paused: true }, {}, 'idle'],
  ['Deployment', { replicas: 0 }, {}, 'idle'],
  ['StatefulSet', {}, { ...updated, updatedReplicas: 1 }, 'progressing'],
  ['StatefulSet', partition(1), { ...updated, updatedReplicas: 1 }, 'complete'],
  ['StatefulSet', partition(2), {}, 'idle'],
  ['StatefulSet', { updateStrategy: { type: 'OnDelete' } }, {}, 'idle'],
  [
    'DaemonSet',
    {},
    { desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1 },
    'progressing',
  ],
  [
    'DaemonSet',
    {},
    { desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2 },
    'complete',
  ],
  ['DaemonSet', {}, { desiredNumberScheduled: 0 }, 'idle'],
])('a %s with %j and status %j is %s', (kind, spec, status, expected) => {
  const object = {
    metadata: { generation: 2 },
    spec: { replicas: 2, ...spec },
    status: { observedGeneration: 2, ...status },
  };
  expect(progressOf(kind, object, NOW)).toBe(expected);
});
