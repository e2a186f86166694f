import { randomBytes } from 'node:crypto';
import { waitFor } from '../../dev/cluster/process.js';
import { OWN_NAMESPACE } from '../../dev/cluster/replica.js';
import { objectPath } from '../../src/kube/client/paths.js';
import { sleep } from '../../src/support/time.js';
import { base64 } from '../support/objects.js';
import { seeded } from './random.js';
import { LONGEST_WATCH_MS, Rig } from './rig.js';
import { Tenant } from './tenant.js';

const OPERATIONS_PER_CHECK = 15;

const spoil =
  (mode, operations) =>
  async ({ rig, operate }) => {
    rig.proxy.mode = mode;
    await operate(operations);
    await sleep(500);
  };

/** Each begins a fault and operates while it lasts. */
export const FAULTS = {
  'kill -9 of the leader': async ({ rig, operate }) => {
    const { daemon } = await rig.leader();
    await operate(8);
    await daemon.stop('SIGKILL');
    await operate(12);
  },
  'kill -9 of every replica': async ({ rig, operate }) => {
    await operate(5);
    await Promise.all(rig.replicas.map(({ daemon }) => daemon.stop('SIGKILL')));
    await operate(15);
  },
  'API server restart': async ({ rig, operate }) => {
    await operate(8);
    await rig.plane.restartApiServer();
    await operate(12);
  },
  'etcd compaction': async ({ rig: { plane, proxy }, operate, tenants }) => {
    // After a lost connection confighash lists again. Only a 429 leaves it with an old version.
    proxy.mode = 'no-watches';
    await sleep(LONGEST_WATCH_MS);
    await operate(15);
    const { metadata } = await plane.client.list(objectPath('secret', 'default'));
    for (const tenant of tenants) await tenant.collect();
    const body = JSON.stringify({ revision: metadata.resourceVersion, physical: true });
    const answer = await fetch(`${plane.etcdUrl}/v3/kv/compaction`, { method: 'POST', body });
    if (!answer.ok) throw new Error(`etcd did not compact: ${await answer.text()}`);
  },
  'silent connections': async ({ rig, operate }) => {
    rig.proxy.silence();
    await operate(15);
  },
  '429 answers': spoil(429, 6),
  '500 answers': spoil(500, 20),
  'slow reads': spoil('slow', 6),
  'revoked RBAC': async ({ rig, operate }) => {
    await rig.grant(false);
    rig.proxy.cut();
    await operate(20);
    await rig.grant(true);
  },
  'replaced key': async ({ rig, operate, tenants }) => {
    for (const tenant of tenants) tenant.keyReplaced();
    await rig.plane.client.request('PATCH', objectPath('secret', OWN_NAMESPACE, 'confighash-key'), {
      contentType: 'application/merge-patch+json',
      body: { data: { key: base64(randomBytes(32)) } },
    });
    await operate(15);
  },
};

/** Random operations with faults in between, each fault in turn. Stops at the first violation. */
export async function runModel({ seed, operations, faults, progress = undefined }) {
  const random = seeded(seed);
  const rig = new Rig();
  const result = { operations: 0, faults: 0, rolls: 0, expiredWatches: 0, violations: [] };
  try {
    await rig.start();
    const tenants = [await Tenant.open(rig.plane, random), await Tenant.open(rig.plane, random)];
    const operate = async (count) => {
      for (let done = 0; done < count; done++, result.operations++)
        await random.pick(tenants).operate();
    };
    const check = async (after) => {
      const idle = async () =>
        (await Promise.all(tenants.map((each) => each.isIdle()))).every(Boolean);
      // Twice, since the API server learns of a namespace's label a moment late.
      await waitFor(
        `confighash to catch up after ${after}`,
        async () => (await idle()) && idle(),
        120_000,
      );
      for (const tenant of tenants)
        result.violations.push(...(await tenant.check()).map((each) => `after ${after}: ${each}`));
      result.rolls = tenants.reduce((sum, { rolls }) => sum + rolls, 0);
      result.expiredWatches = rig.proxy.expired;
    };

    const kinds = Object.entries(FAULTS);
    while (
      (result.operations < operations || result.faults < faults) &&
      result.violations.length === 0
    ) {
      await operate(OPERATIONS_PER_CHECK);
      await check('no fault');
      if (result.faults >= Math.min(faults, Math.floor((result.operations / operations) * faults)))
        continue;
      const [name, inflict] = kinds[result.faults++ % kinds.length];
      for (const tenant of tenants) tenant.certain = false;
      await inflict({ rig, operate, tenants });
      await rig.recover();
      await check(name);
      progress?.(name, result);
    }
    return result;
  } finally {
    await rig.stop();
  }
}
