import { LRUCache } from 'lru-cache';
import pMap from 'p-map';
import { SNAPSHOT, SNAPSHOT_FOR, SNAPSHOT_OF, SNAPSHOT_REFUSAL } from '../base/names.js';
import type { KubeObject, SourceObject, WorkloadObject } from '../base/objects.js';
import type { Settings } from '../base/settings.js';
import { isServed, isWorkloadKind } from '../kinds/table.js';
import { describeWorkload } from '../kinds/workload.js';
import { pinnedIds, snapshotId, type Pins } from '../pinning/pins.js';
import type { Snapshot } from '../pinning/prune.js';
import { parseRefusalCopy, type RefusalCopy } from '../pinning/refusal-copy.js';
import { snapshotOf } from '../pinning/snapshot.js';
import { digestFor } from '../sources/large.js';
import { addressOf, type Source, type SourceId } from '../sources/source.js';
import { unmadeSnapshots } from '../stamping/snapshots.js';
import { WorkloadUpdate } from '../stamping/update.js';
import { limitedByName } from '../support/limit.js';
import { unlessNotFound, unlessStatus } from './client/errors.js';
import type { KeyStore } from './key.js';
import { objectPath } from './client/paths.js';
import { watchScopes } from './namespaces.js';
import { reflect, type ReflectorContext } from './reflector.js';
import { inSlices } from './sources.js';
import { referenceTo } from './workloads.js';

/** Pods that are admitted within this time share one lookup of a snapshot that the watch lacks. */
const SHARED_MS = 1000;

export function describeSnapshot({ metadata = {} }: KubeObject): Snapshot {
  const { name = '', uid = '', annotations, ownerReferences = [] } = metadata;
  return {
    name,
    uid,
    source: annotations?.[SNAPSHOT_OF],
    of: annotations?.[SNAPSHOT_FOR],
    isOwned: ownerReferences.length > 0,
    refusal: annotations?.[SNAPSHOT_REFUSAL],
  };
}

/** Knows which snapshots there are, and makes those that a stored workload names. */
export class Snapshots {
  /** By namespace and name. A pod is admitted by this alone, with no request to the API server. */
  readonly known = new Map<string, Map<string, Snapshot>>();
  readonly #making = limitedByName(2, 16);
  readonly #found = new LRUCache<string, boolean, () => Promise<boolean>>({
    max: 1000,
    ttl: SHARED_MS,
    ignoreFetchAbort: true,
    fetchMethod: (_id, _stale, { context }) => context(),
  });

  constructor(
    private readonly context: ReflectorContext & {
      settings: Settings;
      keys: Pick<KeyStore, 'current' | 'refresh'>;
    },
  ) {}

  /** Watches the snapshots until `signal` aborts. `only` is `--namespaces`. */
  async follow(only: readonly string[], signal: AbortSignal): Promise<void> {
    const update = (object: KubeObject, known = this.known) => {
      const [namespace = '', snapshot] = [object.metadata?.namespace, describeSnapshot(object)];
      known.set(
        namespace,
        (known.get(namespace) ?? new Map<string, Snapshot>()).set(snapshot.name, snapshot),
      );
    };
    const remove = ({ metadata: { namespace = '', name = '' } = {} }: KubeObject) => {
      this.known.get(namespace)?.delete(name);
      if (this.known.get(namespace)?.size === 0) this.known.delete(namespace);
    };
    const followIn = (scope: string | undefined) => {
      const replace = async (items: AsyncIterable<KubeObject>) => {
        const listed: typeof this.known = new Map();
        for await (const object of items) update(object, listed);
        if (scope === undefined) this.known.clear();
        else this.known.delete(scope);
        for (const entry of listed) this.known.set(...entry);
      };
      const target = {
        path: objectPath('configmap', scope),
        query: { labelSelector: `${SNAPSHOT}=true` },
        metadataOnly: true,
      };
      return reflect(this.context, target, { replace, update, remove }, signal);
    };
    await Promise.all(watchScopes(only).map(followIn));
  }

  /** Whether all the snapshots of these pins are there. Unless it is a dry run, it tries to make them. */
  async provide(namespace: string, pins: Pins, isDryRun: boolean): Promise<boolean> {
    const isOf = (id: SourceId, snapshot: Snapshot | undefined) =>
      snapshot?.source === id && snapshot.of === pins.of;
    const unknown = pinnedIds(pins).filter(
      (id) => !isOf(id, this.known.get(namespace)?.get(pins.sources[id] ?? '')),
    );
    if (unknown.length === 0) return true;
    const find = async () => {
      if (!isDryRun) await this.make(namespace, pins.of);
      for (const id of unknown) {
        const object = await this.#metadata(namespace, pins.sources[id] ?? '');
        if (!isOf(id, object && describeSnapshot(object))) return false;
      }
      return true;
    };
    const id = JSON.stringify([namespace, pins.of, pins.sources, isDryRun]);
    return (await this.#found.fetch(id, { context: find })) === true;
  }

  /**
   * Makes the snapshots that a workload such as `Deployment/web` names, of sources that still have
   * the pinned content. It reads the stored workload, since anyone can send an AdmissionReview.
   */
  make(namespace: string, of: string): Promise<void> {
    const { client, settings } = this.context;
    const [kind = '', name = ''] = of.split('/');
    return this.#making(namespace, async () => {
      if (!isWorkloadKind(kind) || !isServed(kind, settings)) return;
      const object = await client.get<WorkloadObject>(objectPath(kind, namespace, name));
      const update = object && WorkloadUpdate.unchanged(describeWorkload(kind, object), settings);
      if (!update || update.incoming.deleting) return;
      for (const pins of [update.pins, update.baseline].flatMap((each) => each ?? [])) {
        if (pins.key !== this.context.keys.current.id) await this.context.keys.refresh();
        await pMap(pinnedIds(pins), (id) => this.#makeOne(update, pins, id), { concurrency: 4 });
      }
    });
  }

  /** Puts a copy of a refusal on each of these snapshots, or removes it where that is null. */
  async setRefusalCopies(namespace: string, copies: Record<string, string | null>): Promise<void> {
    for (const [name, copy] of Object.entries(copies)) {
      const patch = { metadata: { annotations: { [SNAPSHOT_REFUSAL]: copy } } };
      await this.context.client
        .patch(objectPath('configmap', namespace, name), patch, { metadataOnly: true })
        .catch(unlessNotFound);
    }
  }

  /** The refusal that a workload such as `Deployment/web` has left behind, if it was deleted without its snapshots. */
  orphanedRefusal(namespace: string, of: string): RefusalCopy | undefined {
    const snapshots = [...(this.known.get(namespace)?.values() ?? [])];
    return parseRefusalCopy(
      snapshots.find((each) => each.of === of && each.refusal && !each.isOwned)?.refusal,
    );
  }

  async #makeOne(update: WorkloadUpdate, pins: Pins, id: SourceId): Promise<void> {
    const { client, keys } = this.context;
    const key = keys.current;
    const { namespace } = update.incoming;
    const name = pins.sources[id] ?? '';
    if (await this.#metadata(namespace, name)) return;
    const address = addressOf(id, namespace);
    const live = await client.get<SourceObject>(objectPath(address.kind, namespace, address.name));
    const source = live
      ? await inSlices(digestFor(key, address, live, update.dependenciesOn(id)))
      : null;
    const facts = {
      key,
      sources: new Map<SourceId, Source | null>([
        [id, source],
        [snapshotId(name), null],
      ]),
    };
    for (const { dependency } of unmadeSnapshots(update, facts).slice(0, 1)) {
      const body = snapshotOf(live, dependency, pins, referenceTo(update.incoming));
      await client
        .request('POST', objectPath('configmap', namespace), { body, metadataOnly: true })
        // Another replica may just have made it.
        .catch(unlessStatus(409));
    }
  }

  #metadata(namespace: string, name: string) {
    return this.context.client.get<KubeObject>(objectPath('configmap', namespace, name), {
      metadataOnly: true,
    });
  }
}
