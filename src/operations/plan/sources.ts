import { randomBytes } from 'node:crypto';
import pMap from 'p-map';
import { groupBy } from '../../base/group.js';
import type { SourceObject } from '../../base/objects.js';
import { afterApply, dropsNulls } from '../../drift/applied.js';
import { declaredSource, type Consumer } from '../../drift/declared-workload.js';
import { nameOf } from '../../kinds/names.js';
import { affectsSource, assumedSource, forecast } from '../../makers/forecast.js';
import { deployHookOf } from '../../manifests/hooks.js';
import { asReferenced } from '../../pinning/pins.js';
import { missingKeys, namedKeys } from '../../sources/dependency.js';
import { comparable, type PlannedChange, type PlannedManifest } from './change.js';
import type { MadeSource } from './makers.js';
import type { PlannedPolicies } from './policies.js';
import { describeSalted } from './salted.js';
import type { AddedKeys } from './unread.js';
import type { Versions } from './item.js';
import { preview, rekeyed, type Preview } from './preview.js';
import { HashKey, KEY_BYTES } from '../../sources/key.js';
import { sourceKindOf } from '../../sources/kinds.js';
import {
  addressKey,
  addressOf,
  digestSource,
  isSourceId,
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

type Keyed = ReadonlyMap<string, unknown>;

/** The sources as they are, and as a change would leave them. */
export class PlannedSources {
  /** Without the cluster's key, any key tells whether two versions of a source differ. */
  readonly #key: HashKey;
  /** The sources that the change touches, by their address. */
  readonly #planned = new Map<string, Versions & { address: SourceAddress }>();
  /** What it does to the makers of sources, by the source's address. */
  #made = new Map<string, [MadeSource, ...MadeSource[]]>();
  readonly #untouched = new Map<string, Promise<Versions | undefined>>();

  constructor(
    private readonly inspector: Inspector,
    private readonly change: PlannedChange,
    private readonly policies: PlannedPolicies,
  ) {
    this.#key = inspector.key ?? new HashKey(randomBytes(KEY_BYTES));
  }

  get changed(): SourceAddress[] {
    const made = [...this.#made.values()].flat().filter(affectsSource);
    return [...this.#planned.values(), ...made].map(({ address }) => address);
  }

  get added(): AddedKeys[] {
    const keysOf = (after: Keyed | undefined, before: Keyed | undefined) =>
      [...(after?.keys() ?? [])].filter((key) => !before?.has(key));
    const declared = [...this.#planned.values()].map(({ address, before, after }) => ({
      address,
      keys: keysOf(after?.values, before?.values),
      isNewSource: !before,
    }));
    // A new Certificate has keys that nobody chose.
    const made = [...this.#made.values()]
      .flat()
      .flatMap(({ address, before, after }) =>
        before ? { address, keys: keysOf(after?.keys, before.keys), isNewSource: false } : [],
      );
    return [...declared, ...made];
  }

  async readChanged(made: MadeSource[]): Promise<void> {
    const { manifests, orphans } = this.change;
    const plan = async (target: Orphan, manifest?: PlannedManifest) => {
      const kind = sourceKindOf(target);
      if (!kind) return [];
      const address = { kind, namespace: target.namespace, name: target.name };
      const live = await this.inspector.client
        .get<SourceObject>(pathTo(address))
        .catch((error: unknown) => (unlessForbidden(error), null));
      if (live === null) return this.#unjudged(address, manifest);
      const after = manifest && this.#applied(address, manifest, live);
      describeSalted(address, live, after).forEach((text) => this.change.note(text));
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
    // A Secret that gets a manifest of its own outlasts its maker.
    const counts = ({ address, after }: MadeSource) =>
      after ?? !this.#planned.get(addressKey(address))?.after;
    this.#made = groupBy(made.filter(counts), ({ address }) => addressKey(address));
  }

  /** A source that may not be read is taken to be as its manifest says, before and after. */
  #unjudged(address: SourceAddress, manifest: PlannedManifest | undefined) {
    this.change.leaveOut(
      `any change to ${nameOf(address)} in ${address.namespace}, which may not be read`,
    );
    if (!manifest) return [];
    const source = this.#digest(address, this.#applied(address, manifest, undefined));
    return [{ address, before: source, after: source }];
  }

  /** A source once its manifest has been applied. */
  #applied(address: SourceAddress, manifest: PlannedManifest, live: SourceObject | undefined) {
    const { fieldManager, note } = this.change;
    const hook = deployHookOf(manifest.object);
    if (live && hook?.runsOnUpgrade === false) return live;
    if (hook?.isTemporary) return undefined;
    const object = comparable(manifest, live, note);
    const declared = declaredSource(
      address,
      { ...manifest, object },
      dropsNulls(live, fieldManager),
    );
    // Helm deletes a hook and creates it again, so nothing of the live object stays.
    return afterApply(hook ? undefined : live, declared, fieldManager);
  }

  /** The sources that the change touches and, for a new pod template, all that it needs. */
  async of(subject: Consumer | undefined, isNew: boolean) {
    const sources = new Map<SourceId, Versions>();
    for (const reference of subject?.references ?? []) {
      const { id, required } = reference;
      const address = addressOf(id, subject?.namespace ?? '');
      if (this.change.provided.has(id)) continue;
      const needed = missingKeys(asReferenced(reference), null);
      const named = [...needed, ...namedKeys(asReferenced(reference))];
      const versions =
        (await this.#versions(address, named, isNew)) ??
        (isNew && required
          ? await this.#read(address).then((found) => found ?? this.#warnUnread(address))
          : undefined);
      if (versions) sources.set(id, versions);
      const vague = this.#made.get(addressKey(address))?.find(({ after }) => after?.hasUnknownKeys);
      if (vague && versions && needed.length > 0)
        this.change.note(
          `${vague.maker} in ${address.namespace} does not name all its keys, so ${id} is taken to have those that are needed`,
        );
    }
    return sources;
  }

  /**
   * A source that the change touches, for a reader that names these keys. With `evenIfSame`, also one
   * whose maker is in the change as it was.
   */
  async #versions(
    address: SourceAddress,
    named: string[],
    evenIfSame = false,
  ): Promise<Versions | undefined> {
    const planned = this.#planned.get(addressKey(address));
    const changes = this.#made.get(addressKey(address));
    const makers = changes?.filter(affectsSource).map(({ maker }) => maker) ?? [];
    if (!changes || (makers.length === 0 && !evenIfSame && planned?.after !== null)) return planned;
    const assumed = assumedSource(changes[0], named);
    let { before, after } = planned ??
      (await this.#read(address)) ?? { before: assumed, after: assumed };
    for (const change of changes) {
      if (before === after) before = forecast(change, before, named).before;
      after = forecast(change, after, named).after;
    }
    return { before, after, makers };
  }

  #warnUnread(address: SourceAddress): undefined {
    this.change.warn(
      `${nameOf(address)} in ${address.namespace} may not be read, so it is taken to have what is needed`,
    );
  }

  /** A source that the change leaves alone. Undefined if it may not be read. */
  #read(address: SourceAddress): Promise<Versions | undefined> {
    const read = async () => {
      const live = await this.inspector.client.get<SourceObject>(pathTo(address));
      const source = this.#digest(address, live);
      return { before: source, after: source };
    };
    const versions = this.#untouched.get(addressKey(address)) ?? read().catch(unlessForbidden);
    this.#untouched.set(addressKey(address), versions);
    return versions;
  }

  #digest(address: SourceAddress, object: SourceObject | undefined): Source | null {
    return object ? digestSource(this.#key, address, object) : null;
  }

  /** The sources in a workload's record, before and after the change. */
  async #recordedVersions(update: WorkloadUpdate) {
    const { record, incoming } = update;
    const before = new Map<SourceId, Source | null>(record?.missing.map((id) => [id, null]));
    const after = new Map<SourceId, Source | null>();
    for (const id of [...(record?.entries.keys() ?? []), ...(record?.missing ?? [])]) {
      const named = update
        .dependenciesOn(id)
        .flatMap((each) => [...missingKeys(each, null), ...namedKeys(each)]);
      const versions = await this.#versions(addressOf(id, incoming.namespace), named);
      if (!versions) continue;
      before.set(id, versions.before);
      after.set(id, versions.after);
    }
    return { before, after };
  }

  /** What the rule makes of the change, for a workload that it watches. */
  async preview(update: WorkloadUpdate): Promise<Preview | undefined> {
    const { record, incoming } = update;
    const { before, after } = await this.#recordedVersions(update);
    const mayBeLetGo = this.policies.scopes.length > 0 && record?.waiting !== undefined;
    if ((after.size === 0 && !mayBeLetGo) || update.selection.leftOut) return undefined;

    const { evaluation, namespace } = await this.inspector.inspect(update);
    if (!namespace) return undefined;
    if (!(await this.inspector.namespace(incoming.namespace)).isWhole)
      this.change.note(
        `the server's flags, or the annotations or policies of the namespace ${incoming.namespace}, may not be read, so a hold or a window there could make a roll wait`,
      );
    const planned = this.policies.apply(incoming.namespace, namespace);
    const readings = {
      key: this.#key,
      namespace,
      intent: { type: 'go' },
      now: Date.now(),
    } as const;
    if (!evaluation) {
      const owed = mayBeLetGo ? (record.waiting?.sources.filter(isSourceId) ?? []) : [];
      for (const id of owed.filter((each) => !before.has(each))) {
        const versions = await this.#read(addressOf(id, incoming.namespace));
        if (versions) before.set(id, versions.before);
      }
      const keyed = rekeyed(update, this.#key, before);
      return preview(keyed, { ...readings, sources: before }, after, planned);
    }
    const read = [...before].filter(([id]) => after.has(id) && evaluation.facts.sources.has(id));
    return preview(
      update,
      { ...readings, sources: new Map([...evaluation.facts.sources, ...read]) },
      after,
      planned,
    );
  }
}
