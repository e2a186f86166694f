import { describe, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { PinnedExpectation } from '../faults/pinned-model.js';
import { Rig } from '../faults/rig.js';
import { FAULTS, runModel } from '../faults/run.js';
import { needs } from '../support/needs.js';

needs('control-plane')('under faults', () => {
  test('random operations through every fault miss no change, roll nothing needlessly, take bad config back and never fail', async () => {
    const faults = Object.keys(FAULTS).length;
    const result = await runModel({ seed: 'ci', operations: 500, faults });
    expect(result).toMatchObject({ faults, violations: [] });
    expect(result.rolls).toBeGreaterThan(30);
    expect(result.outcomes.rolledBack).toBeGreaterThan(0);
    expect(result.expiredWatches).toBeGreaterThan(0);
  }, 900_000);

  test('a watch that makes no progress shows in the metrics, and recovers', async () => {
    const rig = new Rig();
    try {
      await rig.start();
      const [replica] = rig.replicas;
      const series = '{watch="/api/v1/namespaces confighash.dev/enabled=true"}';
      const progress = () =>
        replica.metric(`confighash_watch_last_progress_timestamp_seconds${series}`);
      const errors = () => replica.metric(`confighash_watch_errors_total${series}`);
      rig.proxy.mode = 'silent';
      rig.proxy.silence();
      const failures = await waitFor('the silence to be noticed', errors);
      const stalled = await progress();
      // The next attempt is a list, which is given 30 seconds.
      await waitFor('another attempt', async () => (await errors()) > failures, 60_000);
      expect(await progress()).toBe(stalled);
      await rig.recover();
      await waitFor('progress', async () => (await progress()) > stalled);
    } finally {
      await rig.stop();
    }
  });
});

describe('the model of pinned pods', () => {
  let uids = 0;
  const podOn = (a, fields = {}) => ({
    ...{ uid: ++uids, name: 'pod', read: { a }, image: 'app:1' },
    ...{ isPinned: true, isReady: a !== 'bad', ...fields },
  });
  const judge = (model, pod, a, warnings = []) =>
    model.judge({ pods: [pod], wanted: 1, live: { a }, warnings, isBehindFailure: false });
  /** A workload that has rested on `one` and on `two`, and whose new pod crashes on `bad`. */
  function crashing() {
    const model = new PinnedExpectation(['a'], 'app:1');
    let pod;
    for (const a of ['one', 'two']) {
      model.changing('a');
      model.stopped(pod?.uid);
      model.started((pod = podOn(a)), true);
      model.rested('current', [pod], { a });
    }
    model.changing('a');
    model.started(podOn('bad'), true);
    return model;
  }

  test('wants a rollback, to the last proven config', () => {
    const model = crashing();
    expect(judge(model, podOn('bad'), 'bad').problem).toContain('a rollback or an eviction is due');
    expect(judge(model, podOn('one'), 'bad').problem).toContain('last proved a=two');
    expect(judge(model, podOn('two'), 'bad')).toEqual({ outcome: 'keptOut' });
  });

  test('wants an Event in place of a rollback if a new template came with the config', () => {
    const model = crashing();
    model.deploying('app:2', true);
    const warnings = [{ reason: 'RolloutFailed', message: '' }];
    expect(judge(model, podOn('bad'), 'bad').problem).toContain('no Event');
    expect(judge(model, podOn('bad'), 'bad', warnings)).toEqual({ outcome: 'failed' });
  });

  test('lets a pod start on refused config only while the webhook is down', () => {
    const model = crashing();
    expect(model.rested('keptOut', [podOn('two')], { a: 'bad' })).toBe('rolledBack');
    expect(model.started(podOn('bad', { isPinned: false }), false)).toBeUndefined();
    expect(model.started(podOn('bad', { isPinned: false }), true)).toContain('refused');
    expect(model.started(podOn('bad'), false)).toContain('refused');
  });

  test('wants a fix to reach the pods, and no pod to be replaced after that', () => {
    const model = crashing();
    model.changing('a');
    expect(judge(model, podOn('two'), 'three').problem).toContain('missed a good change');
    expect(judge(model, podOn('bad'), 'three').problem).toContain('which was fixed');
    model.rested('current', [podOn('three')], { a: 'three' });
    expect(judge(model, podOn('three'), 'three').problem).toContain('replaced needlessly');
  });
});
