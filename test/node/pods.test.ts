import { beforeAll, describe, expect, test } from '@jest/globals';
import { registerConfighash } from '../../dev/cluster/registration.js';
import { Replica } from '../../dev/cluster/replica.js';
import { HOLD, PIN, RELOAD_SOURCES } from '../../src/base/names.js';
import { needs } from '../support/needs.js';
import { refusalOf, secret } from '../support/objects.js';
import { config } from '../support/pinned.js';
import { pipelineKubeconfig } from '../support/pipeline.js';
import { echoing, useRealNode } from '../support/real-node.js';

needs('real-node')('what pods see on a real node', () => {
  const rig = useRealNode();
  const args = ['--settle=2s', '--pinning=configmaps', '--evict'];
  let replica;
  beforeAll(async () => {
    replica = await Replica.start(rig.plane, { args });
    await registerConfighash(rig.plane, replica, { pinning: true });
  });
  const both = (value) => `variable=${value} file=${value}`;
  const app = (name, annotations, kind = 'Deployment', spec = {}) =>
    echoing(kind, name, 'configmap/app', { annotations, spec });
  const ready = async (scene, name) =>
    (await scene.list('v1', 'pods')).filter(
      ({ metadata, status }) =>
        metadata.labels.app === name &&
        !metadata.deletionTimestamp &&
        status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True'),
    );
  const read = ({ status }) => rig.node.read(status.podIP, 80);
  const wait = async (scene, ...targets) =>
    expect(await rig.confighash(scene, 'wait', ...targets)).toMatchObject({ code: 0 });

  test('after one roll a process has the new value, and wait returns only then', async () => {
    const scene = await rig.scene();
    const web = echoing('Deployment', 'web', 'secret/db', { grace: 10, spec: { replicas: 2 } });
    await scene.put(secret('db', { value: 'old' }), web);
    const pipeline = `--kubeconfig=${await pipelineKubeconfig(scene)}`;
    expect(await rig.confighash(scene, 'wait', 'deploy/web', pipeline)).toMatchObject({ code: 0 });
    expect(await rig.answers(scene, 'web')).toEqual([both('old'), both('old')]);
    const old = await scene.list('v1', 'pods');

    await scene.put(secret('db', { value: 'new' }));
    const { code, stdout } = await rig.confighash(scene, 'wait', 'secret/db', pipeline);
    // An old process outlives the rollout by its grace period, so an early exit would find it here.
    const ofOld = await Promise.all(
      old.map(({ status }) => rig.node.read(status.podIP, 80).catch(() => '')),
    );
    expect([code, ofOld]).toEqual([0, ['', '']]);
    expect(await rig.answers(scene, 'web')).toEqual([both('new'), both('new')]);
    expect(stdout).toMatch(/2 of [34] pods current, rollout complete\n/);
    expect(await scene.revisions([web])).toEqual([2]);
    await scene.event(web, 'RolloutComplete');
  });

  test('a reloaded file is new before wait passes, and no container restarts', async () => {
    const scene = await rig.scene();
    const options = { env: undefined, annotations: { [RELOAD_SOURCES]: 'configmap/app' } };
    const web = echoing('Deployment', 'web', 'configmap/app', {
      ...options,
      spec: { replicas: 2 },
    });
    await scene.put(config('old'), web);
    await wait(scene, 'deploy/web');
    const containers = async () =>
      (await scene.list('v1', 'pods')).map(({ status }) => status.containerStatuses[0].containerID);
    const before = await containers();

    await scene.put(config('new'));
    const { code, stdout, stderr } = await rig.confighash(scene, 'wait', 'configmap/app');
    expect(await rig.answers(scene, 'web')).toEqual(Array(2).fill('variable= file=new'));
    expect([code, await containers(), await scene.revisions([web])]).toEqual([0, before, [1]]);
    expect(stdout).toContain('2 of 2 pods current, reloaded');
    expect(stderr).toContain('not that the processes have read them');
  }, 360_000);

  test('a bare pod keeps its old variable, and wait does not pass until it is gone', async () => {
    const scene = await rig.scene();
    const { metadata, spec } = echoing('Deployment', 'bare', 'secret/db').spec.template;
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name: 'bare' }, spec };
    await scene.put(secret('db', { value: 'old' }));
    await rig.until('the pod to be admitted', () => scene.put(pod));
    await rig.until(
      'its answer',
      async () => (await rig.answers(scene, 'bare'))[0] === both('old'),
    );
    expect(await rig.confighash(scene, 'wait', 'secret/db', '--timeout=0s')).toMatchObject({
      code: 0,
    });

    await scene.put(secret('db', { value: 'new' }));
    await rig.until(
      'its file',
      async () => (await rig.answers(scene, 'bare'))[0] === 'variable=old file=new',
    );
    expect(await rig.confighash(scene, 'wait', 'secret/db', '--timeout=0s')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('pod/bare: 0 of 1 pods current'),
    });
    await scene.delete(pod);
    expect(await rig.confighash(scene, 'wait', 'secret/db')).toMatchObject({ code: 0 });
    expect(await rig.answers(scene, 'bare')).toEqual([]);
  });

  test('old pods keep the old value through a bad rollout, a hold and an undo, until the fix', async () => {
    const scene = await rig.scene();
    const web = app('web', { [PIN]: 'true' });
    await scene.put(
      config('old'),
      web,
      app('held', { [PIN]: 'true', [HOLD]: 'true' }),
      app('live', { [HOLD]: 'true' }),
    );
    await wait(scene, 'configmap/app');
    const [first] = await ready(scene, 'web');

    await scene.put(config('bad'));
    await rig.until('the rollout', async () => (await scene.revisions([web]))[0] === 2);
    await scene.kubectl(['delete', 'pod', first.metadata.name]);
    const replacement = await rig.until(
      'a replacement',
      async () => (await ready(scene, 'web'))[0],
    );
    expect(await read(replacement)).toBe(both('old'));

    // The unpinned workload shows that the kubelet has had its time to update mounted files.
    await rig.until(
      'the live file',
      async () => (await rig.answers(scene, 'live'))[0] === 'variable=old file=bad',
    );
    expect(await rig.answers(scene, 'held')).toEqual([both('old')]);

    await scene.kubectl(['rollout', 'undo', 'deploy/web']);
    await scene.kubectl(['rollout', 'status', 'deploy/web']);
    await scene.kubectl(['apply', '-f-'], config('bad'), web);
    expect((await scene.kubectl(['diff', '-f-'], config('bad'), web)).stdout).toBe('');
    expect((await ready(scene, 'web')).map(({ metadata }) => metadata.uid)).toEqual([
      replacement.metadata.uid,
    ]);
    expect([await read(replacement), await scene.rolls([web])]).toEqual([both('old'), [2]]);

    await scene.put(config('fixed'));
    await wait(scene, 'deploy/web');
    expect([await rig.answers(scene, 'web'), await scene.rolls([web])]).toEqual([
      [both('fixed')],
      [3],
    ]);
    await scene.kubectl(['delete', 'deployments', '--all']);
  });

  // A real crash loop takes half a minute, so these tests share the first one.
  describe('with on-failure: rollback', () => {
    const annotations = { [PIN]: 'true', 'confighash.dev/on-failure': 'rollback' };
    const db = app('db', annotations, 'StatefulSet', { replicas: 2 });
    const web = app('web', annotations, 'Deployment', { strategy: { type: 'Recreate' } });
    const api = app('api', annotations);
    let scene;
    const podsOf = async (name) =>
      (await scene.list('v1', 'pods')).filter(({ metadata }) => metadata.labels.app === name);
    const onlyPod = (name) =>
      rig.until(`${name} to have one ready pod and no other`, async () => {
        const [pod] = await ready(scene, name);
        return (await podsOf(name)).length === 1 && pod;
      });
    const crashedPod = (name) =>
      rig.until(`a pod of ${name} to crash`, async () =>
        (await podsOf(name)).find(({ status }) => {
          const [{ state, lastState } = {}] = status.containerStatuses ?? [];
          return (state?.terminated ?? lastState?.terminated)?.exitCode === 1;
        }),
      );

    test('a real crash loop is rolled back, and the pod that a StatefulSet is stuck on is evicted', async () => {
      scene = await rig.scene();
      await scene.put(config('old'), db, web, api);
      await wait(scene, 'configmap/app');
      const [{ metadata }] = await ready(scene, 'db');
      await scene.put(config('bad'));
      await rig.until('the eviction', async () => (await scene.events(db, 'PodEvicted'))[0]);
      await rig.until('both pods', async () => (await ready(scene, 'db')).length === 2);
      expect(await rig.answers(scene, 'db')).toEqual([both('old'), both('old')]);
      expect((await ready(scene, 'db'))[0].metadata.uid).toBe(metadata.uid);
      expect((await scene.event(db, 'RolledBack')).message).toContain('db-1');
      await scene.delete(db);
      for (const each of [web, api]) {
        await rig.until('the rollback', async () => refusalOf(await scene.get(each)));
        expect(await read(await onlyPod(each.metadata.name))).toBe(both('old'));
      }
    });

    test('a pod that started on the refused config while confighash was down is evicted, and comes back pinned', async () => {
      const { metadata } = await onlyPod('api');
      await replica.daemon.stop();
      let unpinned;
      try {
        await scene.kubectl(['delete', 'pod', metadata.name, '--wait=false']);
        unpinned = await crashedPod('api');
      } finally {
        replica = await Replica.start(rig.plane, { args, ports: replica.ports });
      }
      const replacement = await onlyPod('api');
      expect(await read(replacement)).toBe(both('old'));
      expect(replacement.metadata.annotations['confighash.dev/pinned']).toBe('true');
      expect((await scene.event(api, 'PodEvicted')).message).toContain(unpinned.metadata.name);
    });

    test('a deploy that brings the refused config back is warned, and then runs on the old config', async () => {
      // The node has one image, so a variable stands for the new release.
      const release = { name: 'RELEASE', value: '2' };
      const next = structuredClone(web);
      next.spec.template.spec.containers[0].env.push(release);
      const apply = ['apply', '--server-side', '--field-manager=test', '-f-'];
      expect((await scene.kubectl(apply, next)).stderr).toMatch(/^Warning: .*configmap\/app/m);
      await crashedPod('web');
      const pod = await onlyPod('web');
      expect(pod.spec.containers[0].env).toContainEqual(release);
      expect(await read(pod)).toBe(both('old'));
      await scene.kubectl(['delete', 'deployments', '--all']);
    });
  });

  test('the pods of an OnDelete workload are evicted one at a time, each after the last is ready', async () => {
    const scene = await rig.scene();
    const spec = {
      replicas: 2,
      podManagementPolicy: 'Parallel',
      updateStrategy: { type: 'OnDelete' },
    };
    const db = app('db', { 'confighash.dev/evict': 'true' }, 'StatefulSet', spec);
    await scene.put(config('old'), db);
    await wait(scene, 'sts/db');
    await scene.put(config('new'));
    await wait(scene, 'configmap/app');
    expect(await rig.answers(scene, 'db')).toEqual([both('new'), both('new')]);
    const counts = (await scene.versions(db)).map(({ status }) => status.readyReplicas ?? 0);
    expect(Math.min(...counts.slice(counts.indexOf(2)))).toBe(1);
    expect(await scene.events(db, 'PodEvicted')).toHaveLength(2);
  });
});
