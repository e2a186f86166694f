import { expect, test } from '@jest/globals';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { CONFIGHASH_IMAGE } from '../../dev/node/images.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { CHART } from '../support/chart.js';
import { needs } from '../support/needs.js';
import { secret, stampOf } from '../support/objects.js';
import { echoing, SLOW_MS, useRealNode } from '../support/real-node.js';

const OWN = 'confighash-system';

needs('real-node', 'helm4')("the chart, with the Dockerfile's image, on a real node", () => {
  const rig = useRealNode({ withConfighash: true });
  const pods = async () => (await rig.plane.client.list(resourcePath('v1', 'pods', OWN))).items;

  test('runs under the restricted Pod Security level, and passes its probes', async () => {
    const { plane } = rig;
    await plane.kubectl(['create', 'namespace', OWN]);
    await plane.kubectl([
      'label',
      'namespace',
      OWN,
      'pod-security.kubernetes.io/enforce=restricted',
    ]);
    const [repository, tag] = CONFIGHASH_IMAGE.split(':');
    const values = `image.repository=${repository},image.tag=${tag},tls.mode=selfManaged`;
    const install = [
      'install',
      'confighash',
      CHART,
      '-n',
      OWN,
      '--set',
      values,
      '--wait',
      `--timeout=${SLOW_MS}ms`,
    ];
    expect(await plane.run(toolBinary('helm4'), install)).toMatchObject({ code: 0 });

    const running = await pods();
    expect(running).toHaveLength(2);
    for (const { spec, status } of running) {
      expect(spec.securityContext.runAsNonRoot).toBe(true);
      expect(spec.containers[0].securityContext.readOnlyRootFilesystem).toBe(true);
      expect(status.containerStatuses).toMatchObject([{ ready: true, restartCount: 0 }]);
    }
  });

  test('stamps through its Service, and rolls for a change', async () => {
    const scene = await rig.scene();
    const web = echoing('Deployment', 'web', 'secret/db');
    await scene.put(secret('db', { value: 'old' }));
    // An emulated Node takes seconds over its first answers, which is longer than the API server waits.
    const dryRun = { body: web, query: { dryRun: 'All' } };
    let inARow = 0;
    await rig.until('the webhook', async () => {
      inARow = stampOf(await rig.plane.client.request('POST', scene.path(web, false), dryRun))
        ? inARow + 1
        : 0;
      return inARow === 5;
    });
    expect(stampOf(await scene.put(web))).toMatch(/^h[0-9a-f]{23}$/);
    expect(await rig.confighash(scene, 'wait', 'deploy/web')).toMatchObject({ code: 0 });

    await scene.put(secret('db', { value: 'new' }));
    expect(await rig.confighash(scene, 'wait', 'secret/db')).toMatchObject({ code: 0 });
    expect(await rig.answers(scene, 'web')).toEqual(['variable=new file=new']);
    expect(await scene.revisions([web])).toEqual([2]);
    expect(await scene.events(web, 'WebhookUnreachable')).toEqual([]);
  });

  test('leaves cleanly on SIGTERM', async () => {
    const { client } = rig.plane;
    // A finalizer keeps each pod's last status readable.
    for (const { metadata } of await pods()) {
      await client.request('PATCH', resourcePath('v1', 'pods', OWN, metadata.name), {
        contentType: 'application/merge-patch+json',
        body: { metadata: { finalizers: ['confighash.dev/test'] } },
      });
    }
    await rig.plane.kubectl(['-n', OWN, 'scale', 'deployment/confighash', '--replicas=0']);
    const ends = async () => (await pods()).map(({ status }) => status.containerStatuses[0]);
    await rig.until('both to end', async () =>
      (await ends()).every(({ state }) => state.terminated),
    );
    const clean = { restartCount: 0, state: { terminated: { exitCode: 0 } } };
    expect(await ends()).toMatchObject([clean, clean]);
    const lease = await client.get(
      resourcePath('coordination.k8s.io/v1', 'leases', OWN, 'confighash'),
    );
    expect(lease.spec.holderIdentity ?? '').toBe('');
  });
});
