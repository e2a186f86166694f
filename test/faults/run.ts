import { randomBytes } from 'node:crypto';
import { OWN_NAMESPACE } from '../../dev/cluster/replica.js';
import { objectPath } from '../../src/kube/client/paths.js';
import { sleep } from '../../src/support/time.js';
import { base64 } from '../support/objects.js';
import { PinnedTenant } from './pinned-tenant.js';
import { seeded } from './random.js';
import { LONGEST_WATCH_MS, Rig } from './rig.js';
import { Tenant } from './tenant.js';

const OPERATIONS_PER_CHECK = 40;
const MAX_VIOLATIONS = 10;
const PINNED_TENANTS = 4;
/** A namespace with pods that is not at rest after this long holds up the next fault. */
const OVERDUE_MS = 50_000;
/** If it is not at rest this long after the last fault and its last operation, that is a violation. */
const PATIENCE_MS = 60_000;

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
    await rig.plane.restartControllers();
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
  'replaced key': async ({ rig, operate, tenants, pinned }) => {
    for (const tenant of tenants) tenant.keyReplaced();
    await rig.plane.client.request('PATCH', objectPath('secret', OWN_NAMESPACE, 'confighash-key'), {
      contentType: 'application/merge-patch+json',
      body: { data: { key: base64(randomBytes(32)) } },
    });
    for (const tenant of pinned) tenant.keyReplaced();
    await operate(15);
    // The replicas may have met the new key only after those operations.
    for (const tenant of pinned) tenant.keyReplaced();
  },
};

/**
 * Random operations with faults in between, each fault in turn.
 * `outcomes` counts how the workloads with pods came to rest.
 */
export async function runModel({
  seed,
  operations,
  faults,
  keepsLog = false,
  progress = undefined,
}) {
  const random = seeded(seed);
  const rig = new Rig();
  const result = {
    ...{ operations: 0, operationsWithPods: 0, faults: 0, rolls: 0, expiredWatches: 0 },
    ...{ containerStarts: 0, outcomes: {}, violations: [] },
  };
  const goesOn = () => result.violations.length < MAX_VIOLATIONS;
  const pinned = [];
  try {
    await rig.start({ keepsLog });
    const open = (type, name) => type.open(rig.plane, seeded(`${seed}/${name}`), result);
    const tenants = [await open(Tenant, 'a'), await open(Tenant, 'b')];
    while (pinned.length < PINNED_TENANTS) pinned.push(await open(PinnedTenant, pinned.length));

    /** `turns` has a namespace for each operation. The namespaces work side by side. */
    const perform = (turns) =>
      Promise.all(
        [...new Set(turns)].map(async (tenant) => {
          for (const each of turns.filter((turn) => turn === tenant)) {
            await each.operate();
            result.operations++;
            if (pinned.includes(each)) result.operationsWithPods++;
          }
        }),
      );
    const drawTurns = (length, shareWithPods) =>
      Array.from({ length }, () => random.pick(random.chance(shareWithPods) ? pinned : tenants));
    const check = async (after) => {
      await Promise.all(tenants.map((each) => each.untilIdle(`to catch up after ${after}`)));
      for (const tenant of tenants)
        result.violations.push(...(await tenant.check()).map((each) => `after ${after}: ${each}`));
      result.rolls = tenants.reduce((sum, { rolls }) => sum + rolls, 0);
      result.expiredWatches = rig.proxy.expired;
    };
    const untilAtRest = async (tenant) => {
      while (!(await tenant.check(PATIENCE_MS)) && goesOn()) await sleep(500);
    };

    const kinds = Object.entries(FAULTS);
    while ((result.operations < operations || result.faults < faults) && goesOn()) {
      // Pods take seconds to crash and be replaced. Meanwhile the other namespaces go on, and the
      // next fault meets rollouts and rollbacks at every stage.
      const isAtRest = await Promise.all(pinned.map((each) => each.check(PATIENCE_MS)));
      const bursts = pinned.flatMap((each, index) =>
        Array(isAtRest[index] ? random.pick([2, 3, 4, 6]) : 0).fill(each),
      );
      await perform([...bursts, ...drawTurns(OPERATIONS_PER_CHECK, 0.02)]);
      await check('no fault');
      if (result.faults >= Math.min(faults, Math.floor((result.operations / operations) * faults)))
        continue;
      for (const tenant of pinned) if (tenant.restlessMs > OVERDUE_MS) await untilAtRest(tenant);
      const [name, inflict] = kinds[result.faults++ % kinds.length];
      for (const tenant of tenants) tenant.certain = false;
      for (const tenant of pinned) tenant.faultBegan(name);
      const operate = (count) => perform(drawTurns(count, 0.3));
      await inflict({ rig, operate, tenants, pinned });
      await rig.recover();
      await check(name);
      for (const tenant of pinned) tenant.faultEnded();
      progress?.(name, result);
    }

    // The faults have stopped. Once the config is good too, every pod must be healthy and current.
    for (const tenant of pinned) await untilAtRest(tenant);
    for (const tenant of pinned) await tenant.fixConfig();
    for (const tenant of pinned) await untilAtRest(tenant);
    for (const tenant of keepsLog ? pinned : []) await tenant.checkLog(PATIENCE_MS);
    return result;
  } finally {
    for (const tenant of pinned) tenant.close();
    await rig.stop();
  }
}
