import { groupBy } from '../base/group.js';
import { PINNED, SNAPSHOT } from '../base/names.js';
import { namespacedId, type KubeObject, type NamespacedName } from '../base/objects.js';
import type { KubeClient } from '../kube/client/client.js';
import { objectPath, podPath } from '../kube/client/paths.js';
import { parsePins, type Pins } from '../pinning/pins.js';

/** A pod whose spec names snapshots, and that has not ended. */
interface PinnedPod extends NamespacedName {
  isPending: boolean;
  pins: Pins;
}

/** Which snapshots exist, and which pods read them. */
export class SnapshotUse {
  readonly #existing: Set<string>;
  readonly #inUse: Set<string>;

  private constructor(
    readonly pods: PinnedPod[],
    private readonly snapshots: NamespacedName[],
  ) {
    this.#existing = new Set(snapshots.map(namespacedId));
    this.#inUse = new Set(
      pods.flatMap(({ namespace, pins }) =>
        Object.values(pins.sources).map((name) => `${namespace}/${name}`),
      ),
    );
  }

  /** Lists metadata only, in one namespace or in all. */
  static async read(client: KubeClient, scope: string | undefined): Promise<SnapshotUse> {
    const podsIn = (phase: 'Pending' | 'Running') =>
      client.collect(
        podPath(scope),
        { query: { fieldSelector: `status.phase=${phase}` }, metadataOnly: true },
        ({ metadata: { namespace = '', name = '', annotations } = {} }: KubeObject) => {
          const pins = annotations?.[PINNED] === 'true' && parsePins(annotations);
          return pins ? { namespace, name, isPending: phase === 'Pending', pins } : undefined;
        },
      );
    // List pending pods, then running pods, then snapshots, so that a pod that starts meanwhile is
    // seen, and so is its snapshot.
    const listed = [...(await podsIn('Pending')), ...(await podsIn('Running'))];
    const pods = new Map(listed.map((pod) => [namespacedId(pod), pod]));
    const snapshots = await client.collect(
      objectPath('configmap', scope),
      { query: { labelSelector: `${SNAPSHOT}=true` }, metadataOnly: true },
      ({ metadata: { namespace = '', name = '' } = {} }: KubeObject) => ({ namespace, name }),
    );
    return new SnapshotUse([...pods.values()], snapshots);
  }

  exists(namespace: string, name: string): boolean {
    return this.#existing.has(`${namespace}/${name}`);
  }

  isInUse(namespace: string, name: string): boolean {
    return this.#inUse.has(`${namespace}/${name}`);
  }

  /** The snapshots that no pod reads, by namespace. */
  unused(): Map<string, NamespacedName[]> {
    const unused = this.snapshots.filter(({ namespace, name }) => !this.isInUse(namespace, name));
    return groupBy(unused, ({ namespace }) => namespace);
  }
}
