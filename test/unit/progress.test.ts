import { expect, test } from '@jest/globals';
import { progressOf } from '../../src/kinds/progress.js';
import { hasFailed } from '../../src/pacing/rollout.js';

const NOW = 10_000;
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
  const progress = progressOf(kind, object);
  const failed = hasFailed({ at: NOW }, progress, 60_000, NOW * 1000);
  const isIdle = progress.frozen || progress.state === 'empty';
  expect(isIdle ? 'idle' : failed ? 'failed' : progress.state).toBe(expected);
});
