import { expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { OWN_NAMESPACE, Replica } from '../../dev/cluster/replica.js';
import { leasePath } from '../../src/kube/lease.js';
import { QUICK, useCluster } from '../support/cluster.js';
import { startHoldingProxy } from '../support/holding-proxy.js';
import { needs } from '../support/needs.js';
import { configMap, eachKind, reading, stampOf } from '../support/objects.js';

needs('control-plane')('restarts', () => {
  const cluster = useCluster({ serve: [], own: true, controllers: false });

  test('a restart, a failover and a relist write to no workload', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('configmap/app', 'secret/absent'));
    await scene.put(configMap('app', { a: '1' }), ...apps);
    await cluster.restart();
    await scene.settled();

    const second = await Replica.start(cluster.plane, { args: QUICK });
    await cluster.replica.daemon.stop();
    await waitFor('the failover', () => second.metric('confighash_leader'));
    await cluster.restart();
    await scene.settled();
    expect(await cluster.replica.metric('confighash_leader')).toBe(0);

    await second.daemon.stop();
    await scene.settled();
    const lists = () =>
      cluster
        .requests()
        .filter(({ verb, objectRef }) => verb === 'list' && objectRef.resource === 'deployments')
        .length;
    const before = lists();
    // The API server comes back knowing nothing older than this write, so the watches can't resume.
    await scene.put(configMap('last', {}));
    await cluster.plane.restartApiServer();
    await waitFor('a relist', () => lists() > before, 60_000);
    await scene.settled();
    expect(cluster.writes(scene)).toEqual([]);
    const lease = await cluster.plane.client.get(leasePath(OWN_NAMESPACE, 'confighash'));
    expect(lease.spec.leaseTransitions).toBeGreaterThanOrEqual(3);
  });

  test('a change that was made while nobody led goes ahead of the backlog', async () => {
    const { plane } = cluster;
    const scene = await cluster.scene();
    const [web] = eachKind('web', reading('configmap/app'));
    const before = stampOf(await scene.put(configMap('app', { a: '1' }), web));
    await cluster.replica.daemon.stop();
    await scene.put(configMap('app', { a: '2' }));

    const proxy = await startHoldingProxy(plane);
    proxy.hold(/^\/apis\/apps\/v1\/deployments/);
    const kubeconfig = plane.writeKubeconfig('held', plane.serverToken, proxy.url);
    await cluster.restart([], { kubeconfig });
    await waitFor('the roll', async () => stampOf(await scene.get(web)) !== before);
    expect(proxy.held.size).toBe(1);
    await cluster.replica.daemon.stop();
    proxy.close();
  });
});
