import { afterAll, beforeAll } from '@jest/globals';
import { ControlPlane, SERVER_USER } from '../../dev/cluster/control-plane.js';
import { registerConfighash } from '../../dev/cluster/registration.js';
import { CONFIGHASH, Replica } from '../../dev/cluster/replica.js';
import { RunningScene } from './running-scene.js';
import { Scene } from './scene.js';
import { sharedPlane } from './shared-plane.js';

/** Who the server is: by default, and under `serveAsChart`. */
const SERVERS = [SERVER_USER, 'system:serviceaccount:confighash-system:confighash-system'];

/** Timings for tests. Later flags win. */
export const QUICK = ['--settle=300ms', '--lease-duration=6s'];

/**
 * Gives the enclosing `describe` an empty cluster. With `serve`, a list of flags, it also starts
 * confighash and registers its webhook. With `own` it boots an API server that no other suite uses.
 */
export function useCluster({ serve = undefined, own = false, ...options } = {}) {
  const scenes = [];
  async function open(type, sceneOptions) {
    const scene = await type.open(cluster.plane, sceneOptions);
    scenes.push(scene);
    return scene;
  }
  const cluster = {
    plane: undefined,
    replica: undefined,
    scene: (sceneOptions?) => open(Scene, sceneOptions),
    /** A scene whose pods the played kubelet runs. */
    runningScene: (sceneOptions?) => open(RunningScene, sceneOptions),
    /** Stops confighash if it runs, and starts it on the same ports. */
    async restart(args = serve, replicaOptions = {}) {
      await cluster.replica?.daemon.stop();
      const ports = cluster.replica?.ports;
      const all = { args: [...QUICK, ...args], ports, ...replicaOptions };
      cluster.replica = await Replica.start(cluster.plane, all);
    },
    /** The requests that `confighash serve` has made. */
    requests: () => cluster.plane.requests().filter(({ user }) => SERVERS.includes(user.username)),
    /** Its writes to workloads, leaving out dry runs and those that `Scene.settled` provokes. */
    writes: (scene) =>
      cluster
        .requests()
        .filter(({ verb, requestURI }) => verb === 'patch' && !requestURI.includes('dryRun'))
        .map(({ objectRef }) => objectRef)
        .filter(({ namespace, name }) => namespace === scene.namespace && !/^sentinel/.test(name))
        .map(({ resource, name }) => `${resource}/${name}`),
    /** Runs the command against this cluster. */
    confighash: (args, runOptions?) =>
      cluster.plane.run(process.execPath, [CONFIGHASH, ...args], runOptions),
  };
  beforeAll(async () => {
    cluster.plane = await (own
      ? ControlPlane.start({ audit: true, ...options })
      : sharedPlane(options));
    if (!serve) return;
    await cluster.restart();
    await registerConfighash(cluster.plane, cluster.replica);
  });
  afterAll(async () => {
    for (const scene of scenes) scene.close();
    await cluster.plane?.stop();
  });
  return cluster;
}
