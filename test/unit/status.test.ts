import { describe, expect, test } from '@jest/globals';
import { formatTime } from '../../src/base/duration.js';
import { STAMP } from '../../src/base/names.js';
import { describePod } from '../../src/kinds/pod.js';
import { PodReader } from '../../src/kube/pods.js';
import { describeProgress, statusJson } from '../../src/reporting/status.js';
import { healthOf } from '../../src/rollout/pod-health.js';
import { needsWholePod, withPods } from '../../src/status/pods.js';
import { formatVerdict, parseVerdict } from '../../src/status/verdict.js';
import { reading, secret, workload } from '../support/objects.js';
import { copy, World } from '../support/world.js';

/** A StatefulSet of one pod, just after a change to its Secret has rolled it. */
function rolled(status) {
  const world = new World().set(secret('db', { p: 'a' }));
  world.write(workload('StatefulSet', 'db', { ...reading('secret/db'), spec: { replicas: 1 } }));
  world.later(60_000);
  world.set(secret('db', { p: 'b' })).nudge({ type: 'go' });
  const observedGeneration = world.stored.metadata.generation;
  world.stored.status = { observedGeneration, replicas: 1, updatedReplicas: 1, ...status };
  return world;
}

function podOf(world, restartCount) {
  const { metadata, spec } = world.stored.spec.template;
  const state = { waiting: { reason: 'CrashLoopBackOff' } };
  const pod = {
    metadata: { ...metadata, name: 'db-0', creationTimestamp: formatTime(world.now + 1000) },
    spec,
    status: { containerStatuses: [{ name: 'app', restartCount, state }] },
  };
  return { ...describePod(pod), health: healthOf(pod) };
}

const adding = (world, status, pod) =>
  withPods(status, [pod], () => ({ byStamp: true }), world.now);

describe('the verdict', () => {
  const world = rolled({});
  const { update } = world.status;
  /** Every field that a release without `rolloutReason` writes, and all but the optional it needs. */
  const OLDER = {
    nonce: 'n',
    state: 'waiting',
    reason: 'held',
    halted: true,
    verified: true,
    stamp: 'h1',
    annotation: STAMP,
    watched: ['secret/a', 'secret/b', 'secret/c'],
    partly: ['secret/a'],
    owed: ['secret/b'],
    unsure: [[1, 2]],
    refused: ['secret/c'],
    pins: { 'configmap/app': 'app-1' },
    settled: { all: 4, live: 3 },
    driver: { kind: 'Rollout', name: 'web' },
    rollout: 'stalled',
    estimate: 5,
  };
  const parse = (verdict) => parseVerdict('n', JSON.stringify(verdict), update);

  test("an older server's is understood, and is written again with the same fields", () => {
    expect(parse(OLDER)).toMatchObject({
      partlyWatched: ['secret/a'],
      owed: ['secret/b'],
      uncertainIntervals: [[1, 2]],
      rollout: { phase: 'stalled' },
      estimatedStalePods: 5,
    });
    expect(JSON.parse(formatVerdict('n', parse(OLDER)))).toEqual(OLDER);
  });

  test("a newer server's may have more fields, reasons and kinds of setting", () => {
    const policy = { soak: { value: { seconds: 5 }, from: 'default' } };
    const status = parse({ ...OLDER, more: 1, rolloutReason: 'Soaking', policy });
    expect(status).toMatchObject({ rollout: { reason: 'Soaking' }, policy: undefined });
  });

  test('counts only with the nonce that asked for it', () => {
    expect(parseVerdict('n1', formatVerdict('n1', world.status), update).state).toBe('current');
    for (const text of [formatVerdict('n2', world.status), '{"nonce":"n1"}', '', undefined])
      expect(parseVerdict('n1', text, update)).toBeUndefined();
  });

  test("a crash loop overrides its rollout, but the caller's default time-out does not", () => {
    const late = rolled({});
    const fromServer = late.status;
    const [starting, crashing] = [podOf(late, 0), podOf(late, 3)];
    late.later(3_600_000);
    expect(late.status.rollout.phase).toBe('failed');
    expect(adding(late, fromServer, starting).rollout.phase).toBe('rolling');
    expect(describeProgress(adding(late, fromServer, crashing))).toBe(
      '1 of 1 pods current, rollout failed: pod db-0 is in a crash loop',
    );
  });
});

test("the commands' JSON has only its documented fields", () => {
  const world = rolled({});
  expect(copy(statusJson(adding(world, world.status, podOf(world, 0))))).toEqual({
    kind: 'StatefulSet',
    namespace: 'shop',
    name: 'db',
    state: 'current',
    pods: { total: 1, current: 1, stale: 0 },
    rollout: 'rolling',
    rolloutReason: 'Progressing',
    rolloutSince: formatTime(world.now),
    verified: true,
    podsFrom: 'pods',
    stalePods: [],
  });
});

test('pods are read whole only while some are unavailable', () => {
  const needs = (world) => needsWholePod(world.status, podOf(world, 0));
  expect(needs(rolled({ readyReplicas: 1, availableReplicas: 1 }))).toBe(false);
  expect(needs(rolled({}))).toBe(true);
});

describe('PodReader', () => {
  /** An API server that has these pods, and counts those that it sends whole. */
  function serving(names) {
    const client = {
      names,
      sentWhole: 0,
      async collect(_, { metadataOnly, query }, describeOne) {
        const only = /metadata\.name=(.*)/.exec(query.fieldSelector)?.[1];
        const listed = only ? [only] : client.names;
        if (!metadataOnly) client.sentWhole += listed.length;
        return listed.map((name) =>
          describeOne({
            metadata: { name, uid: name, resourceVersion: '1' },
            spec: metadataOnly ? undefined : { containers: [] },
          }),
        );
      },
    };
    return client;
  }

  test('keeps a pod from poll to poll while it is listed, and forgets it afterwards', async () => {
    const client = serving([]);
    let reader;
    async function poll(...names) {
      Object.assign(client, { names, sentWhole: 0 });
      reader = new PodReader(client, reader);
      await reader.list({ namespace: 'shop' }, () => true);
      return client.sentWhole;
    }
    expect([await poll('a', 'b'), await poll('a', 'b'), await poll('a')]).toEqual([2, 0, 0]);
    // No real pod comes back. That this one is read again shows that it was not kept.
    expect(await poll('a', 'b')).toBe(1);
  });

  test("one workload's rollout does not make it read 5,000 other pods whole", async () => {
    const client = serving(Array.from({ length: 5050 }, (_, index) => String(index)));
    await new PodReader(client).list({ namespace: 'shop' }, ({ name }) => Number(name) < 50);
    expect(client.sentWhole).toBe(50);
  });
});
