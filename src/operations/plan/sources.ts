import { randomBytes } from 'node:crypto';
import pMap from 'p-map';
import type { Warn } from '../../base/annotations.js';
import type { SourceObject } from '../../base/objects.js';
import { afterApply, dropsNulls } from '../../drift/applied.js';
import { declaredSource, type Consumer } from '../../drift/declared-workload.js';
import { nameOf } from '../../kinds/names.js';
import type { Manifest } from '../../manifests/objects.js';
import type { Versions } from './item.js';
import { preview, rekeyed, type Preview } from './preview.js';
import { HashKey, KEY_BYTES } from '../../sources/key.js';
import { sourceKindOf } from '../../sources/kinds.js';
import {
  addressKey,
  addressOf,
  digestSource,
  idAt,
  type Source,
  type SourceAddress,
  type SourceId,
} from '../../sources/source.js';
import { WorkloadUpdate } from '../../stamping/update.js';
import { PARALLEL } from '../concurrency.js';
import { Inspector } from '../inspector.js';
import { unlessForbidden } from '../../kube/client/errors.js';
import type { Orphan } from '../orphans.js';
import { pathTo } from '../../kube/client/paths.js';

/** What is to be applied and pruned. If two manifests name one object, the later one counts. */
export interface PlannedChange {
  manifests: (Manifest & { namespace: string; name: string })[];
  orphans: Orphan[];
  /** Sources that something else fills in later, by their address. With an empty namespace, in any. */
  provided: Set<string>;
  fieldManager: string;
  warn: Warn;
}

/** The sources as they are, and as a change would leave them. */
export class PlannedSources {
  /** Without the cluster's key, any key tells whether two versions of a source differ. */
  readonly #key: HashKey;
  /** The sources that the change touches, by their address. */
  readonly #planned = new Map<string, Versions & { address: SourceAddress }>();
  readonly #untouched = new Map<string, Promise<Versions | undefined>>();

  constructor(
    private readonly inspector: Inspector,
    private readonly change: PlannedChange,
  ) {
    this.#key = inspector.key ?? new HashKey(randomBytes(KEY_BYTES));
  }

  get changed(): SourceAddress[] {
    return [...this.#planned.values()].map(({ address }) => address);
  }

  async readChanged(): Promise<void> {
    const { manifests, orphans, fieldManager } = this.change;
    const plan = async (target: Orphan, manifest?: Manifest) => {
      const kind = sourceKindOf(target);
      if (!kind) return [];
      const address = { kind, namespace: target.namespace, name: target.name };
      const live = await this.inspector.client.get<SourceObject>(pathTo(address));
      const after =
        manifest &&
        afterApply(
          live,
          declaredSource(address, manifest, dropsNulls(live, fieldManager)),
          fieldManager,
        );
      return [
        { address, before: this.#digest(address, live), after: this.#digest(address, after) },
      ];
    };
    const applied = await pMap(
      manifests,
      (each) => plan({ ...each.object, ...each }, each),
      PARALLEL,
    );
    for (const each of [
      ...applied,
      ...(await pMap(orphans, (orphan) => plan(orphan), PARALLEL)),
    ].flat())
      this.#planned.set(addressKey(each.address), each);
  }

  /** The sources that the change touches and, for a new pod template, all that it needs. */
  async of(subject: Consumer | undefined, isNew: boolean) {
    const sources = new Map<SourceId, Versions>();
    for (const { id, required } of subject?.references ?? []) {
      const address = addressOf(id, subject?.namespace ?? '');
      if (
        [address, { ...address, namespace: '' }].some((each) =>
          this.change.provided.has(addressKey(each)),
        )
      )
        continue;
      const versions =
        this.#planned.get(addressKey(address)) ??
        (isNew && required ? await this.#read(address) : undefined);
      if (versions) sources.set(id, versions);
    }
    return sources;
  }

  /** A source that the change leaves alone. Undefined if it may not be read. */
  #read(address: SourceAddress): Promise<Versions | undefined> {
    const read = async () => {
      const live = await this.inspector.client.get<SourceObject>(pathTo(address));
      const source = this.#digest(address, live);
      return { before: source, after: source };
    };
    const unread = (error: unknown) => {
      unlessForbidden(error);
      this.change.warn(
        `${nameOf(address)} in ${address.namespace} may not be read, so it is taken to have what is needed`,
      );
      return undefined;
    };
    const versions = this.#untouched.get(addressKey(address)) ?? read().catch(unread);
    this.#untouched.set(addressKey(address), versions);
    return versions;
  }

  #digest(address: SourceAddress, object: SourceObject | undefined): Source | null {
    return object ? digestSource(this.#key, address, object) : null;
  }

  /** What the rule makes of the change, for a workload that it watches. */
  async preview(update: WorkloadUpdate): Promise<Preview | undefined> {
    const { record, incoming } = update;
    const before = new Map<SourceId, Source | null>(record?.missing.map((id) => [id, null]));
    const after = new Map<SourceId, Source | null>();
    for (const { address, ...versions } of this.#planned.values()) {
      const id = idAt(address, incoming.namespace);
      if (!record?.entries.has(id) && !record?.missing.includes(id)) continue;
      before.set(id, versions.before);
      after.set(id, versions.after);
    }
    if (after.size === 0 || update.selection.leftOut) return undefined;

    const { evaluation, namespace } = await this.inspector.inspect(update);
    if (!namespace) return undefined;
    // Waves delay a roll without changing whether it comes.
    const readings = {
      key: this.#key,
      namespace,
      intent: { type: 'go' },
      now: Date.now(),
    } as const;
    if (!evaluation)
      return preview(rekeyed(update, this.#key, before), { ...readings, sources: before }, after);
    const read = [...before].filter(([id]) => after.has(id) && evaluation.facts.sources.has(id));
    return preview(
      update,
      { ...readings, sources: new Map([...evaluation.facts.sources, ...read]) },
      after,
    );
  }
}
