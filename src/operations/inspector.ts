import { UserError } from '../base/errors.js';
import { groupBy } from '../base/group.js';
import { ENABLED } from '../base/names.js';
import type { KubeObject, WorkloadObject } from '../base/objects.js';
import { DEFAULT_SETTINGS, type Settings } from '../base/settings.js';
import { ownerKey, type Pod } from '../kinds/pod.js';
import { workloadRefOf } from '../kinds/workload-ref.js';
import { WORKLOAD_REF_KIND, isServed, workloadRow } from '../kinds/table.js';
import { selectorOf, type WorkloadAddress } from '../kinds/workload.js';
import { OBSTACLES } from '../reporting/events.js';
import { explainState } from '../reporting/state.js';
import type { HashKey } from '../sources/key.js';
import { CSI } from '../sources/kinds.js';
import { addressKey, type SourceAddress } from '../sources/source.js';
import { evaluate, type Evaluation } from '../stamping/rule.js';
import type { EnabledNamespace } from '../stamping/facts.js';
import { TooManySources, WorkloadUpdate } from '../stamping/update.js';
import { ageOf, type Age } from '../status/staleness.js';
import { workloadStatus, type StatusInput, type WorkloadStatus } from '../status/workload.js';
import { Catalog } from '../kube/catalog.js';
import { unlessAbsent, unlessForbidden } from '../kube/client/errors.js';
import type { KubeClient } from '../kube/client/client.js';
import { eventsPath, latestEvent, type StoredEvent } from '../kube/events.js';
import { findInstallation } from '../kube/installation.js';
import { KEY_SECRET, readKey } from '../kube/key.js';
import { describeNamespace, whyOutOfScope, type InstallationScope } from '../kube/namespaces.js';
import { namespacePath, objectPath, pathTo } from '../kube/client/paths.js';
import { PodReader, type PodScope } from '../kube/pods.js';
import { SourceReader } from '../kube/sources.js';
import { listWorkloads } from '../kube/workloads.js';
import { readMetadata } from './namespaces.js';

/**
 * Reads workloads with the caller's rights, and applies the server's rule to them. It caches what
 * workloads share, so a command that polls calls `reopen` each time.
 */
export class Inspector {
  readonly reader: SourceReader;
  readonly settings: Settings;
  readonly #namespaces = new Map<string, Promise<KubeObject | 'forbidden' | undefined>>();
  readonly #warnings = new Map<string, Promise<StoredEvent[] | undefined>>();
  readonly #ages = new Map<string, Promise<Age | null | 'unknown'>>();
  /** False once a status has come from a record alone, since the key or a source was unreadable. */
  verified = true;

  private constructor(
    readonly client: KubeClient,
    readonly catalog: Catalog,
    readonly key: HashKey | undefined,
    readonly installation: InstallationScope,
    /** False if the Lease could not be read, so that `settings` are only the defaults. */
    readonly knowsSettings: boolean,
    private readonly pods: PodReader,
  ) {
    this.settings = catalog.settings;
    this.reader = new SourceReader(client);
  }

  static async open(
    client: KubeClient,
    ownNamespace: string | undefined,
    pods = new PodReader(client),
  ): Promise<Inspector> {
    const { namespace: own, published } = await findInstallation(client, ownNamespace);
    const name = published?.keySecret ?? KEY_SECRET;
    // Without the server's settings, a comparison could differ from the server's own.
    const key =
      published && (await readKey(client, { namespace: own, name }).catch(unlessForbidden));
    const installation = { own, only: published?.namespaces ?? [] };
    const catalog = new Catalog(
      client,
      published ?? { ...DEFAULT_SETTINGS, argoRollouts: true, cronjobs: true, csi: true },
    );
    await catalog.discover();
    return new Inspector(client, catalog, key, installation, published !== undefined, pods);
  }

  /** A new Inspector that reads all again, except pods that have not changed. */
  reopen(): Promise<Inspector> {
    return Inspector.open(
      this.client,
      this.installation.own,
      new PodReader(this.client, this.pods),
    );
  }

  /** One workload, with a label selector that its pods and revisions match. */
  async workload({ kind, namespace, name }: WorkloadAddress): Promise<{
    selector?: string;
    update: WorkloadUpdate;
  }> {
    const object = await this.client
      .get<WorkloadObject>(objectPath(kind, namespace, name))
      .catch(unlessAbsent);
    if (!object) throw new UserError(`there is no ${kind} ${name} in the namespace ${namespace}`);
    const target = workloadRefOf(object);
    if (target !== undefined)
      return this.workload({ kind: WORKLOAD_REF_KIND, namespace, name: target });
    if (kind === WORKLOAD_REF_KIND) await this.catalog.loadWorkloadRefs(namespace);
    return {
      selector: selectorOf(object),
      update: WorkloadUpdate.unchanged(this.catalog.describe(kind, object), this.settings),
    };
  }

  /** Every workload in a namespace, or in all, sorted. */
  async workloads(namespace: string | undefined, selector?: string): Promise<WorkloadUpdate[]> {
    const all = await listWorkloads(this.client, this.catalog, namespace, selector);
    // Where the settings are not known, a record shows that an optional kind is turned on.
    return all.filter(
      ({ incoming, record }) =>
        this.knowsSettings || record !== undefined || !workloadRow(incoming.kind).setting,
    );
  }

  async status(update: WorkloadUpdate): Promise<WorkloadStatus> {
    return (await this.inspect(update)).status;
  }

  /** A workload's status without pods, and what that was made from. */
  async inspect(update: WorkloadUpdate): Promise<StatusInput & { status: WorkloadStatus }> {
    const { incoming } = update;
    const outOfScope = isServed(incoming.kind, this.settings)
      ? whyOutOfScope(incoming.namespace, this.installation)
      : `confighash is not turned on for a ${incoming.kind}`;
    const namespace = outOfScope ? undefined : await this.#namespace(incoming.namespace);
    const input: StatusInput = namespace
      ? await this.#evaluate(update, namespace)
      : { update, excluded: outOfScope ?? `its namespace is not labelled ${ENABLED}=true` };
    const status = { ...workloadStatus(input, Date.now()), reason: explainState(input) };
    const { evaluation } = input;
    if (evaluation && (status.state === 'pending' || status.state === 'unrecorded'))
      status.reason = [status.reason, await this.#writeError(evaluation)]
        .filter(Boolean)
        .join('; ');
    return { ...input, status };
  }

  /** Undefined if pods may not be listed. Those for which `needsWhole` holds are read whole. */
  async podsByOwner(scope: PodScope, needsWhole: (pod: Pod) => boolean | Promise<boolean>) {
    const pods = await this.pods.list(scope, needsWhole).catch(unlessForbidden);
    return pods && groupBy(pods, ({ owner }) => ownerKey(owner));
  }

  /** When a source was written, from its metadata. Null if it is absent. */
  age(address: SourceAddress): Promise<Age | null | 'unknown'> {
    const { kind } = address;
    if (kind === CSI) return Promise.resolve('unknown');
    const read = () =>
      readMetadata(this.client, pathTo(address)).then((object) =>
        object === 'forbidden' ? 'unknown' : object ? ageOf(kind, object.metadata) : null,
      );
    const age = this.#ages.get(addressKey(address)) ?? read();
    this.#ages.set(addressKey(address), age);
    return age;
  }

  async mayReadNamespace(name: string): Promise<boolean> {
    return (await this.#namespaceObject(name)) !== 'forbidden';
  }

  async #evaluate(update: WorkloadUpdate, namespace: EnabledNamespace): Promise<StatusInput> {
    const { key } = this;
    const sources = await (key && this.reader.readFor(update, key))?.catch(unlessUnreadable);
    const tooMany = sources instanceof TooManySources ? sources : update.sourcesOrExcess();
    if (tooMany instanceof TooManySources) return { update, namespace, excluded: tooMany.message };
    if (!key || !sources || sources instanceof TooManySources) {
      this.verified = false;
      return { update, namespace };
    }
    const evaluation = evaluate(update, { key, namespace, sources, now: Date.now() });
    return { update, namespace, evaluation };
  }

  /** Why the leader can't write to a workload. That can't be in the record, so it is in an Event. */
  async #writeError({ update, facts, decision }: Evaluation): Promise<string | undefined> {
    const { namespace, uid } = update.incoming;
    const since = Math.max(
      0,
      ...decision.changed.map((id) => facts.sources.get(id)?.writtenAt ?? 0),
    );
    const query = { fieldSelector: 'type=Warning,source=confighash' };
    const events =
      this.#warnings.get(namespace) ??
      this.client.collect<StoredEvent>(eventsPath(namespace), { query }).catch(unlessForbidden);
    this.#warnings.set(namespace, events);
    return latestEvent(
      (await events)?.filter(
        (each) => each.involvedObject.uid === uid && OBSTACLES.includes(each.reason),
      ),
      since,
    );
  }

  async #namespace(name: string): Promise<EnabledNamespace | undefined> {
    const object = await this.#namespaceObject(name);
    // Take a namespace that may not be read as enabled, so the caller still learns what records say.
    return object === 'forbidden' ? { annotations: {}, enabledAt: 0 } : describeNamespace(object);
  }

  #namespaceObject(name: string) {
    const object = this.#namespaces.get(name) ?? readMetadata(this.client, namespacePath(name));
    this.#namespaces.set(name, object);
    return object;
  }
}

function unlessUnreadable(error: unknown): TooManySources | undefined {
  if (error instanceof TooManySources) return error;
  unlessForbidden(error);
  return undefined;
}
