import { LRUCache } from 'lru-cache';
import { SNAPSHOT } from '../base/names.js';
import type { NamespacedName, ObjectMeta } from '../base/objects.js';
import { workloadRefOf } from '../kinds/workload-ref.js';
import { WORKLOAD_REF_KIND, type WorkloadKind } from '../kinds/table.js';
import { describeNamespace, whyOutOfScope } from '../kube/namespaces.js';
import { namespacePath, objectPath } from '../kube/client/paths.js';
import type { Dependency } from '../sources/dependency.js';
import { CSI, SOURCE_KINDS } from '../sources/kinds.js';
import { covers } from '../sources/large.js';
import type { Listings } from '../sources/selection.js';
import {
  addressKey,
  addressOf,
  type Source,
  type SourceAddress,
  type SourceId,
} from '../sources/source.js';
import type { EnabledNamespace } from '../stamping/facts.js';
import { TooManySources, WorkloadUpdate } from '../stamping/update.js';
import {
  namespacesToList,
  type Collection,
  type ComputedItem,
  type ListedObject,
  type ReadContext,
  type ReadScope,
} from './collection.js';
import { summarize, summaryOf } from './summary.js';

/** How many keys' digests one request keeps for the workloads that follow. */
const KEPT_KEYS = 5000;

/** The workloads of one kind. */
export class Workloads implements Collection {
  constructor(
    private readonly context: ReadContext,
    private readonly kind: WorkloadKind,
  ) {}

  path(namespace: string | undefined): string {
    return objectPath(this.kind, namespace);
  }

  related(namespace: string | undefined) {
    const scopes = namespacesToList(this.context, namespace);
    const shared = scopes.includes(undefined) ? [] : this.context.settings.sharedNamespaces;
    return [...new Set([...scopes, ...shared])].flatMap((each) =>
      SOURCE_KINDS.map((kind) => ({ kind, namespace: each })),
    );
  }

  select({ namespace = '', name = '', resourceVersion }: ObjectMeta): ListedObject {
    return { namespace, name, version: resourceVersion ?? '' };
  }

  open(scope: ReadScope) {
    const reader = new WorkloadReader(this.context, scope);
    return (address: NamespacedName) => reader.workload(this.kind, address);
  }
}

/** Reads workloads one after another, and what they share only once. */
class WorkloadReader {
  readonly #namespaces = new Map<string, EnabledNamespace | undefined>();
  readonly #names = new Map<string, string[]>();
  readonly #sources = new LRUCache<string, { source: Source | null }>({
    maxSize: KEPT_KEYS,
    sizeCalculation: ({ source }) => (source?.values.size ?? 0) + 2,
  });

  constructor(
    private readonly context: ReadContext,
    private readonly scope: ReadScope,
  ) {}

  async workload(
    kind: WorkloadKind,
    { namespace, name }: NamespacedName,
  ): Promise<ComputedItem | undefined> {
    const { reader, slicer, settings, catalog } = this.context;
    const { key, signal } = this.scope;
    const found = await reader.read(objectPath(kind, namespace, name), signal, (object) =>
      slicer.run(
        () =>
          workloadRefOf(object) ??
          WorkloadUpdate.unchanged(catalog.describe(kind, object), settings),
        signal,
      ),
    );
    if (found === undefined) return undefined;
    if (typeof found === 'string') {
      // A Rollout with a `workloadRef` has the status of the Deployment that it names.
      const target = await this.workload(WORKLOAD_REF_KIND, { namespace, name: found });
      return target && { ...target, item: { ...target.item, name } };
    }

    const enabled = await this.#namespace(namespace);
    const update = found.under(enabled);
    const listings: Listings = {};
    const uses =
      kind === WORKLOAD_REF_KIND && settings.argoRollouts
        ? [`${WORKLOAD_REF_KIND}/${namespace}/${name}`]
        : [];
    for (const listed of update.listedKinds) {
      listings[listed] = await this.#namesIn(objectPath(listed, namespace));
      uses.push(addressKey({ kind: listed, namespace, name: '*' }));
    }
    const ids = await slicer.run(() => update.sourcesOrExcess(listings), signal);
    if (ids instanceof TooManySources) {
      const unread = { sources: [], keyId: key.id };
      return { ...summaryOf({ update, excluded: ids.message }, Date.now(), unread), uses };
    }
    const sources = new Map<SourceId, Source | null>();
    for (const id of ids) {
      const address = addressOf(id, namespace);
      sources.set(id, await this.#source(address, update.dependenciesOn(id)));
      uses.push(addressKey(address));
    }
    const inputs = { key, sources, listings, enabled, now: Date.now() };
    return { ...(await slicer.run(() => summarize(update, inputs), signal)), uses };
  }

  async #source(address: SourceAddress, dependencies: Dependency[]): Promise<Source | null> {
    const kept = this.#sources.get(addressKey(address));
    if (kept && dependencies.every((each) => covers(kept.source, each))) return kept.source;
    const { reader, sources } = this.context;
    const { key, signal } = this.scope;
    // A SecretProviderClass is read by listing its pods' statuses.
    const slots = address.kind === CSI ? reader.pageSlots : reader.objectSlots;
    const source = await slots(() => sources.read({ key, address, dependencies }), signal);
    this.#sources.set(addressKey(address), { source });
    return source;
  }

  async #namesIn(path: string): Promise<string[]> {
    const kept = this.#names.get(path);
    if (kept) return kept;
    const names: string[] = [];
    await this.context.reader.scan(
      path,
      this.scope.signal,
      ({ name = '', labels }) => labels?.[SNAPSHOT] ?? names.push(name),
    );
    this.#names.set(path, names);
    return names;
  }

  async #namespace(namespace: string): Promise<EnabledNamespace | undefined> {
    const { reader, installation, namespaces } = this.context;
    if (whyOutOfScope(namespace, installation) !== undefined) return undefined;
    if (!this.#namespaces.has(namespace)) {
      const path = namespacePath(namespace);
      const found = await reader.read(path, this.scope.signal, describeNamespace);
      this.#namespaces.set(namespace, await namespaces.withFreshPolicies(namespace, found));
    }
    return this.#namespaces.get(namespace);
  }
}
