import { afterAll, beforeAll } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { CONFIGHASH } from '../../dev/cluster/replica.js';
import { BUSYBOX_IMAGE } from '../../dev/node/images.js';
import { RealNode } from '../../dev/node/node.js';
import { workload } from './objects.js';
import { Scene } from './scene.js';

/** How long anything may take on an emulated node. */
export const SLOW_MS = 240_000;

/** Gives the enclosing `describe` a control plane with a real node. */
export function useRealNode(options = {}) {
  const scenes = [];
  const rig = {
    node: undefined,
    plane: undefined,
    async scene(sceneOptions?) {
      scenes.push(await Scene.open(rig.plane, sceneOptions));
      return scenes.at(-1);
    },
    confighash: (scene, ...args) =>
      rig.plane.run(process.execPath, [CONFIGHASH, ...args, '-n', scene.namespace]),
    /** What each pod of an app that has not ended answers, sorted. Terminating ones count. */
    async answers(scene, app) {
      const pods = (await scene.list('v1', 'pods')).filter(
        ({ metadata, status }) => metadata.labels?.app === app && status.phase === 'Running',
      );
      return (await Promise.all(pods.map(({ status }) => rig.node.read(status.podIP, 80)))).sort();
    },
    until: (what, check) => waitFor(what, check, SLOW_MS),
  };
  beforeAll(async () => {
    rig.node = await RealNode.start(options);
    rig.plane = rig.node.plane;
  });
  afterAll(async () => {
    for (const scene of scenes) scene.close();
    await rig.node?.stop();
  });
  return rig;
}

/**
 * A workload whose process tells each caller the key `value` of a source, as its variable and as its
 * file have it. With the value `bad` it exits. It ignores SIGTERM, so it lives out its grace period.
 */
export function echoing(kind, name, source, { grace = 1, ...options } = {}) {
  const [type, sourceName] = source.split('/');
  const isSecret = type === 'secret';
  const object = workload(kind, name, {
    image: BUSYBOX_IMAGE,
    env: [
      {
        name: 'VALUE',
        valueFrom: {
          [isSecret ? 'secretKeyRef' : 'configMapKeyRef']: { name: sourceName, key: 'value' },
        },
      },
    ],
    volumes: [
      {
        name: 'config',
        ...(isSecret
          ? { secret: { secretName: sourceName } }
          : { configMap: { name: sourceName } }),
      },
    ],
    volumeMounts: [{ name: 'config', mountPath: '/config' }],
    ...options,
  });
  const { spec } = object.spec.template;
  Object.assign(spec, {
    terminationGracePeriodSeconds: grace,
    automountServiceAccountToken: false,
  });
  Object.assign(spec.containers[0], {
    command: [
      'sh',
      '-c',
      `[ "$VALUE" != bad ] && exec nc -ll -p 80 -e sh -c 'echo "variable=$VALUE file=$(cat /config/value)"'`,
    ],
    readinessProbe: { tcpSocket: { port: 80 }, periodSeconds: 2, timeoutSeconds: 5 },
  });
  return object;
}
