import { describe, expect, test } from '@jest/globals';
import { formatTime } from '../../src/base/duration.js';
import { PINS, STAMP } from '../../src/base/names.js';
import { DEFAULT_SETTINGS } from '../../src/base/settings.js';
import { describeWorkload } from '../../src/kinds/workload.js';
import { resolvePolicy } from '../../src/policy/resolve.js';
import { identifyRevision } from '../../src/rollout/proof.js';
import { rolloutStatus } from '../../src/rollout/status.js';

/** The revision began at this second. */
const START = 10_000;
const time = (second) => formatTime(second * 1000);
const condition = (reason, at) => [{ type: 'Progressing', reason, lastUpdateTime: time(at) }];
const ALL = { replicas: 2, updatedReplicas: 2, availableReplicas: 2 };
const HALF = { replicas: 2, updatedReplicas: 1, availableReplicas: 1 };
const partition = (at) => ({ updateStrategy: { rollingUpdate: { partition: at } } });

test('an ordered StatefulSet is blocked by an unready pod even if spare pods make up the ready count', () => {
  const isBlocked = (readyReplicas) =>
    describeWorkload('StatefulSet', {
      metadata: { generation: 2 },
      spec: { replicas: 2 },
      status: { observedGeneration: 2, replicas: 3, updatedReplicas: 0, readyReplicas },
    }).progress.isBlocked;
  expect([isBlocked(2), isBlocked(3)]).toEqual([true, false]);
});

function statusOf(
  kind,
  spec,
  status,
  { after = 0, movedAt = START, pods, record, pinned, proven } = {},
) {
  const annotations = { [STAMP]: 'new', ...(pinned && { [PINS]: '{}' }) };
  const workload = describeWorkload(kind, {
    metadata: {
      generation: 2,
      managedFields: [{ time: time(movedAt), fieldsV1: { 'f:status': {} } }],
    },
    spec: { replicas: 2, template: { metadata: { annotations } }, ...spec },
    status: { observedGeneration: 2, ...status },
  });
  const history = { lastRevision: { at: START }, divergedAt: START };
  const policy = resolvePolicy(
    workload,
    { annotations: {} },
    { ...DEFAULT_SETTINGS, rolloutTimeout: 60_000 },
  );
  const recorded = { rolls: [], cause: ['configmap/app'], history, ...record };
  if (proven) recorded.proven = { ...identifyRevision(workload, recorded), ...proven };
  return rolloutStatus(workload, recorded, policy, (START + after) * 1000, { pods });
}

test.each([
  ['Deployment', {}, ALL, 'complete Available'],
  ['Deployment', {}, { ...ALL, observedGeneration: 1 }, 'rolling NotObserved'],
  ['Deployment', {}, { ...ALL, replicas: 3 }, 'rolling Progressing'],
  [
    'Deployment',
    {},
    { conditions: condition('ProgressDeadlineExceeded', START) },
    'failed NoProgress',
  ],
  [
    'Deployment',
    {},
    { conditions: condition('ProgressDeadlineExceeded', 1) },
    'rolling Progressing',
  ],
  ['Deployment', { paused: true }, HALF, 'stalled Paused'],
  ['Deployment', { replicas: 0 }, {}, 'complete NoPods'],
  ['StatefulSet', {}, HALF, 'rolling Progressing'],
  ['StatefulSet', partition(1), { ...ALL, updatedReplicas: 1 }, 'stalled Partitioned'],
  ['StatefulSet', partition(1), HALF, 'rolling Progressing'],
  ['StatefulSet', { updateStrategy: { type: 'OnDelete' } }, HALF, 'stalled OnDelete'],
  [
    'DaemonSet',
    {},
    { desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1 },
    'rolling Progressing',
  ],
  [
    'DaemonSet',
    {},
    { desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2 },
    'complete Available',
  ],
  ['DaemonSet', {}, { desiredNumberScheduled: 0 }, 'complete NoPods'],
])('a %s with %j and the status %j is %s', (kind, spec, status, expected) => {
  const { phase, reason } = statusOf(kind, spec, status);
  expect(`${phase} ${reason}`).toBe(expected);
});

test('a Deployment that completed without pods is not complete until one is available', () => {
  const woken = { ...ALL, conditions: condition('NewReplicaSetAvailable', START) };
  const options = { record: { cause: [] } };
  const phases = [0, 1].map(
    (availableReplicas) =>
      statusOf('Deployment', {}, { ...woken, availableReplicas }, options).phase,
  );
  expect(phases).toEqual(['rolling', 'complete']);
});

describe('the deadline', () => {
  const inWave = { rollout: { at: START, sources: [] } };
  const slow = { progressDeadlineSeconds: 1800 };

  test.each([
    ['StatefulSet', {}, {}, 60],
    ['Deployment', slow, {}, 1800],
    ['Deployment', slow, inWave, 60],
  ])(
    'of a %s with %j and the record %j is %d s after its last progress',
    (kind, spec, record, s) => {
      const at = (after) => statusOf(kind, spec, HALF, { after, record, movedAt: START + 5000 });
      expect(at(5000 + s)).toMatchObject({ phase: 'rolling', deadline: (START + 5001 + s) * 1000 });
      expect(at(5001 + s)).toMatchObject({ phase: 'failed', since: START + 5001 + s });
    },
  );

  test('of an Argo Rollout is up to Argo', () => {
    const at = (phase) =>
      statusOf('Rollout', {}, { ...HALF, phase }, { after: 1e6, record: inWave });
    expect([at('Paused').phase, at('Degraded').phase]).toEqual(['rolling', 'failed']);
  });
});

describe('a crash loop', () => {
  const pod = (name, stamp, more) => ({
    name,
    stamps: { [STAMP]: stamp },
    createdAt: START,
    ...more,
  });
  const crashing = pod('b', 'new', { isCrashLooping: true, unreadySince: START + 1 });
  const ready = pod('a', 'new', { isReady: true });
  const phaseWith = (pods, options?) =>
    statusOf('Deployment', {}, HALF, { pods, ...options }).phase;

  test('fails a rollout at once, and is named', () => {
    const pods = [pod('a', 'old', { isReady: true }), crashing];
    expect(statusOf('Deployment', {}, HALF, { pods })).toMatchObject({
      phase: 'failed',
      reason: 'CrashLoop',
      since: START + 1,
      pod: 'b',
    });
  });

  test('beside a ready pod counts only for new pinned config', () => {
    expect([phaseWith([ready, crashing]), phaseWith([ready, crashing], { pinned: true })]).toEqual([
      'rolling',
      'failed',
    ]);
  });

  test('on other config, or from before a deploy, does not count', () => {
    const deployed = { history: { lastRevision: { at: START + 9, template: 'helm' } } };
    expect([
      phaseWith([{ ...crashing, stamps: { [STAMP]: 'old' } }]),
      phaseWith([crashing], { record: deployed }),
    ]).toEqual(['rolling', 'rolling']);
  });
});

describe('the config of a pinned workload', () => {
  const DOWN = { ...ALL, availableReplicas: 0, currentRevision: 'b', updateRevision: 'b' };
  const pods = [{ name: 'a', stamps: { [STAMP]: 'new' }, createdAt: START, isCrashLooping: true }];
  const unproven = { stamp: 'new', sources: ['configmap/app'] };
  const stateOf = (status, options, spec = {}) => {
    const { phase, config } = statusOf('StatefulSet', spec, status, { pinned: true, ...options });
    return `${phase} ${config}`;
  };

  test('is unproven until it has pods, and then is proven or fails', () => {
    const record = { unproven };
    expect([
      stateOf({}, { record }, { replicas: 0 }),
      stateOf(DOWN, { record }),
      stateOf(ALL, { record }),
      stateOf(DOWN, { record, pods }),
      stateOf(DOWN, { record, after: 61 }),
    ]).toEqual([
      'complete unproven',
      'rolling unproven',
      'complete proven',
      'failed failed',
      'failed failed',
    ]);
  });

  test('cannot fail once it is proven', () => {
    expect(stateOf(DOWN, { proven: {}, pods, after: 1000 })).toBe('complete proven');
  });

  test('stays proven when a deploy of another image fails', () => {
    expect(stateOf(DOWN, { proven: { revision: 'earlier' }, pods })).toBe('failed proven');
  });

  test.each([
    ['has no proof', {}],
    ['was rolled by a replica that copied the proof', { unproven: { ...unproven, stamp: 'old' } }],
  ])('that %s counts as proven, unless its rollout is unfinished', (_title, record) => {
    const unfinished = { ...DOWN, currentRevision: 'a' };
    expect([stateOf(DOWN, { record, pods }), stateOf(unfinished, { record, pods })]).toEqual([
      'failed proven',
      'failed failed',
    ]);
  });
});
