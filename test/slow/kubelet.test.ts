// The played kubelet is the ground truth of other suites, so it has tests of its own.
import { expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { allOf, base64, configMap, keyOf, reading, secret, workload } from '../support/objects.js';
import { config } from '../support/pinned.js';
import { isReady } from '../support/running-scene.js';

needs('control-plane')('the played kubelet', () => {
  const cluster = useCluster();
  const app = (options = reading('configmap/app')) => workload('Deployment', 'web', options);
  const podThat = (scene, check) =>
    waitFor('the pod', async () => (await scene.pods()).find((pod) => check(pod)));
  const containerOf = ({ status }) => status.containerStatuses?.[0];
  const waits = (reason) => (pod) => containerOf(pod)?.state.waiting?.reason === reason;

  test.concurrent('reads each form of reference, and forgives what is optional', async () => {
    const scene = await cluster.runningScene();
    const items = [{ key: 'b', path: 'dir/b' }];
    await scene.put(
      { ...configMap('app', { a: '1', b: '2' }), binaryData: { blob: base64('3') } },
      secret('db', { p: '4' }),
      app({
        envFrom: [{ ...allOf('configmap/app'), prefix: 'x_' }, allOf('secret/absent', true)],
        env: [{ ...keyOf('secret/db', 'p'), name: 'x_b' }, keyOf('secret/db', 'absent', true)],
        volumes: [
          { name: 'whole', configMap: { name: 'app' } },
          { name: 'db', secret: { secretName: 'db' } },
          { name: 'some', projected: { sources: [{ configMap: { name: 'app', items } }] } },
          { name: 'unmounted', secret: { secretName: 'absent' } },
        ],
        volumeMounts: [
          { name: 'whole', mountPath: '/blob', subPath: 'blob' },
          { name: 'db', mountPath: '/db' },
          { name: 'some', mountPath: '/some' },
        ],
      }),
    );
    const { env, files } = scene.kubelet.lastStart(await podThat(scene, isReady));
    expect(env).toEqual({ x_a: '1', x_b: '4' });
    expect(files).toEqual({ '/blob': '3', '/db/p': '4', '/some/dir/b': '2' });
  });

  test.concurrent('crash-loops a container until its config is fixed', async () => {
    const scene = await cluster.runningScene();
    scene.kubelet.restartLimit = 3;
    await scene.put(config('bad'), app());
    const pod = await podThat(scene, (each) => containerOf(each)?.restartCount === 3);
    await podThat(scene, waits('CrashLoopBackOff'));
    expect([pod.status.phase, isReady(pod)]).toEqual(['Running', false]);
    expect(containerOf(pod).lastState.terminated).toMatchObject({ exitCode: 1, reason: 'Error' });

    await scene.put(config('one'));
    scene.kubelet.restartLimit = Infinity;
    await scene.until('one');
    expect(containerOf(await scene.get(pod)).restartCount).toBe(4);
  });

  test.concurrent('leaves a container that hangs running, until it is restarted', async () => {
    const scene = await cluster.runningScene();
    await scene.put(config('hang'), app());
    const pod = await podThat(scene, (each) => containerOf(each)?.state.running);
    await scene.put(config('one'));
    expect([isReady(await scene.get(pod)), await scene.values()]).toEqual([false, 'hang']);
    scene.kubelet.restart(pod);
    await scene.until('one');
  });

  test.concurrent.each([
    ['CreateContainerConfigError', reading('configmap/app')],
    [
      'ContainerCreating',
      {
        volumes: [{ name: 'app', configMap: { name: 'app' } }],
        volumeMounts: [{ name: 'app', mountPath: '/app' }],
      },
    ],
  ])('shows %s until a required source exists', async (reason, options) => {
    const scene = await cluster.runningScene();
    await scene.put(app(options));
    expect((await podThat(scene, waits(reason))).status.phase).toBe('Pending');
    await scene.put(config('one'));
    await scene.until('one');
  });

  test.concurrent('starts no container while an init container crashes', async () => {
    const scene = await cluster.runningScene();
    const web = app({});
    web.spec.template.spec.initContainers = [
      { name: 'sidecar', image: 'app', restartPolicy: 'Always' },
      { name: 'init', image: 'app', ...reading('configmap/app') },
    ];
    await scene.put(config('bad'), web);
    const pod = await podThat(
      scene,
      ({ status }) => status.initContainerStatuses?.[1].restartCount,
    );
    expect([pod.status.phase, waits('PodInitializing')(pod)]).toEqual(['Pending', true]);
    await scene.put(config('one'));
    await podThat(scene, isReady);
  });

  test.concurrent('runs a DaemonSet on each Node, and ends a deleted pod', async () => {
    const scene = await cluster.runningScene({ kubelet: { nodes: 2 } });
    await scene.put(config('one'), workload('DaemonSet', 'agent', reading('configmap/app')));
    await scene.until('one one');
    await scene.put(config('two'));
    await scene.deletePod((await scene.pods())[0]);
    await scene.until('one two');
    const nodes = (await scene.pods()).map(({ spec }) => spec.nodeName);
    expect(nodes.sort()).toEqual(['node-0', 'node-1']);
  });
});
