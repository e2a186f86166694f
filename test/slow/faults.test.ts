import { expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { Rig } from '../faults/rig.js';
import { FAULTS, runModel } from '../faults/run.js';
import { needs } from '../support/needs.js';

needs('control-plane')('under faults', () => {
  test('random operations through every fault miss no change, roll nothing needlessly and never fail', async () => {
    const faults = Object.keys(FAULTS).length;
    const result = await runModel({ seed: 'ci', operations: 500, faults });
    expect(result).toMatchObject({ faults, violations: [] });
    expect(result.rolls).toBeGreaterThan(30);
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
