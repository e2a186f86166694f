// The fixtures are what earlier releases stored and offered. Never edit one to make a test pass.
import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { waitFor } from '../../dev/cluster/process.js';
import { registerConfighash } from '../../dev/cluster/registration.js';
import { useCluster } from '../support/cluster.js';
import { Caller } from '../support/hash-api.js';
import { needs } from '../support/needs.js';
import { configMap, recordOf, refusalOf, secret } from '../support/objects.js';
import { fixture, putKey, upgradeWithPins } from '../support/upgrade.js';

const { key, objects } = fixture('format-1');
const apps = objects.filter(({ spec }) => spec);
const named = (name) => apps.find(({ metadata }) => metadata.name === name);

needs('control-plane')('an upgrade from the first release', () => {
  const cluster = useCluster({ controllers: false });
  let scene;

  const setStatus = async (app, status) => {
    const observedGeneration = (await scene.get(app)).metadata.generation;
    await scene.patch(app, { status: { ...status, observedGeneration } }, '/status');
  };
  async function rolled() {
    await scene.settled();
    const rolls = await scene.rolls(apps);
    return apps.flatMap(({ metadata }, index) => Array(rolls[index]).fill(metadata.name)).join(' ');
  }

  beforeAll(async () => {
    await putKey(cluster, key);
    scene = await cluster.scene({ name: 'shop' });
    await scene.put(...objects.map((object) => ({ ...object, status: undefined })));
    for (const app of apps) await setStatus(app, app.status);
    await cluster.restart(['--max-concurrent-rollouts=2']);
    await registerConfighash(cluster.plane, cluster.replica);
  });

  test('writes to no workload, and shows the roll that is held and the wave that is halted', async () => {
    expect([await rolled(), cluster.writes(scene)]).toEqual(['', []]);
    const { items } = JSON.parse(
      (await cluster.confighash(['status', '-n', 'shop', '-ojson'])).stdout,
    );
    expect(items.filter(({ state }) => state !== 'current')).toMatchObject([
      { name: 'held', reason: 'confighash.dev/hold is set' },
      { name: 'missing', state: 'missing' },
      { name: 'wave-b', reason: expect.stringContaining('deployment/wave-a failed') },
      { name: 'wave-c', reason: expect.stringContaining('deployment/wave-a failed') },
    ]);
  });

  test('loses nothing that is owed', async () => {
    await scene.annotate(named('held'), { 'confighash.dev/hold': null });
    expect(await rolled()).toBe('held');
    await scene.put(secret('shared', { p: 'fixed' }));
    expect(await rolled()).toBe('held wave-a');
    for (const name of ['held', 'wave-a']) await setStatus(named(name), named('adopted').status);
    await waitFor('the wave', async () => (await rolled()) === 'held wave-a wave-b wave-c');
  });

  test('keeps every export, flag, route, chart value and metric', async () => {
    const surface = fixture('surface');
    expect(Object.keys(await import('../../src/index.js'))).toEqual(
      expect.arrayContaining(surface.exports),
    );
    for (const [command, flags] of Object.entries(surface.flags)) {
      const { stdout } = await cluster.confighash([command, '--help']);
      expect(stdout.split(/[ ,\n]+/)).toEqual(expect.arrayContaining(flags.split(' ')));
    }
    const { body } = await (await Caller.create(cluster)).ask('/v1/openapi.json');
    expect(Object.keys(body.paths)).toEqual(expect.arrayContaining(surface.routes));
    const values = parse(readFileSync('charts/confighash/values.yaml', 'utf8'));
    for (const path of surface.values) expect(values).toHaveProperty(path);
    const metrics = await cluster.replica.metrics();
    for (const metric of surface.metrics) expect(metrics).toContain(`# TYPE ${metric}\n`);
  });
});

needs('control-plane', 'helm3')('an upgrade from the first release with pinning', () => {
  const cluster = useCluster({ controllers: false });
  const stored = fixture('pinning-1').objects;
  const ofKind = (pattern) => stored.filter(({ kind }) => pattern.test(kind));
  const workloads = ofKind(/^(Deployment|StatefulSet|DaemonSet)$/);
  const [nightly] = ofKind(/^CronJob$/);
  let scene;
  beforeAll(async () => {
    scene = await upgradeWithPins(cluster);
    await scene.settled();
  });

  test('restarts no pod, and changes no stamp, pin, snapshot or refusal', async () => {
    expect(await scene.uids()).toEqual(
      ofKind(/^Pod$/)
        .map(({ metadata }) => metadata.uid)
        .sort(),
    );
    for (const before of workloads) {
      const now = await scene.get(before);
      expect([now.spec.template, refusalOf(now)]).toEqual([
        before.spec.template,
        refusalOf(before),
      ]);
      // Only a rollout that was under way, or that had failed, may have something new to record.
      if (before.metadata.name === 'rolled') expect(recordOf(now)).toEqual(recordOf(before));
    }
    const snapshots = ofKind(/^ConfigMap$/).filter(({ immutable }) => immutable);
    // A snapshot that stands in for refused content gains an annotation with a copy of the refusal.
    const content = ({ metadata: { name, annotations, ownerReferences }, data }) => ({
      name,
      annotations,
      ownerReferences,
      data,
    });
    expect((await scene.snapshots()).map(content)).toMatchObject(snapshots.map(content));
  });

  test('keeps refused and halted config out, also from pods that are replaced', async () => {
    const { items } = await scene.json('status');
    expect(items.filter(({ state }) => state !== 'current')).toMatchObject([
      { name: 'canary', state: 'waiting', reason: expect.stringContaining('refused') },
      { name: 'follower', state: 'waiting', reason: expect.stringContaining('deployment/canary') },
      { name: 'taken-back', state: 'waiting', reason: expect.stringContaining('refused') },
    ]);
    for (const name of ['canary', 'follower', 'taken-back']) {
      await scene.deletePod((await scene.pods(name))[0]);
      await scene.until('one', name);
    }
  });

  test('rolls back to what the old records name, from a complete rollout or an unfinished one', async () => {
    const uids = await scene.uids('unfinished');
    expect(await scene.run('rollback configmap/rolled')).toMatchObject({ code: 0 });
    expect(await scene.run('rollback deploy/unfinished')).toMatchObject({ code: 0 });
    await scene.until('one one one', 'rolled');
    await scene.until('one', 'unfinished');
    expect(uids).toContain((await scene.uids('unfinished'))[0]);
  });

  test('lets a fix end the refusal and the halt, and starts the Job that was due', async () => {
    await scene.put(configMap('shared', { value: 'two' }));
    await scene.patch(nightly, { spec: { suspend: false } });
    for (const name of ['canary', 'follower']) await scene.until('two', name);
    await scene.event(nightly, 'JobStarted');
    const [, digest] = nightly.metadata.annotations['confighash.dev/due'].split('-');
    expect(await scene.list('batch/v1', 'jobs')).toMatchObject([
      { metadata: { name: expect.stringContaining(digest) } },
    ]);
  });
});
