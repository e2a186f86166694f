import { beforeAll, expect, test } from '@jest/globals';
import { registerConfighash } from '../../dev/cluster/registration.js';
import { Replica } from '../../dev/cluster/replica.js';
import { needs } from '../support/needs.js';
import { secret } from '../support/objects.js';
import { pipelineKubeconfig } from '../support/pipeline.js';
import { echoing, useRealNode } from '../support/real-node.js';

needs('real-node')('a change on a real node', () => {
  const rig = useRealNode();
  beforeAll(async () => {
    await registerConfighash(rig.plane, await Replica.start(rig.plane, { args: ['--settle=2s'] }));
  });
  const both = (value) => `variable=${value} file=${value}`;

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
});
