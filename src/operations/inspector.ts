import { UserError } from '../base/errors.js';
import { ENABLED } from '../base/names.js';
import type { KubeObject, WorkloadObject } from '../base/objects.js';
import { DEFAULT_SETTINGS, type Settings } from '../base/settings.js';
import { workloadRefOf } from '../kinds/workload-ref.js';
import { WORKLOAD_REF_KIND, isServed, workloadRow } from '../kinds/table.js';
import { selectorOf, type Workload, type WorkloadAddress } from '../kinds/workload.js';
import { OBSTACLES } from '../reporting/events.js';
import { recordedStanding, standingOf, type Inspection } from '../reporting/standing.js';
import type { HashKey } from '../sources/key.js';
import { decide } from '../stamping/rule.js';
import type { EnabledNamespace, Facts } from '../stamping/config.js';
import { TooManySources, WorkloadUpdate } from '../stamping/update.js';
import { Catalog } from '../kube/catalog.js';
import { unlessAbsent, unlessForbidden } from '../kube/client/errors.js';
import type { KubeClient } from '../kube/client/client.js';
import { eventsPath, latestEvent, type StoredEvent } from '../kube/events.js';
import { findInstallation } from '../kube/installation.js';
import { KEY_SECRET, readKey } from '../kube/key.js';
import { describeNamespace, whyOutOfScope, type InstallationScope } from '../kube/namespaces.js';
import { namespacePath, objectPath } from '../kube/client/paths.js';
import { SourceReader } from '../kube/sources.js';
import { listWorkloads } from '../kube/workloads.js';

/** A cluster's workloads as confighash sees them, worked out from a kubeconfig by the same rule. */
export class Inspector {
  readonly reader: SourceReader;
  readonly settings: Settings;
  readonly #namespaces = new Map<string, Promise<EnabledNamespace | undefined>>();
  readonly #warnings = new Map<string, Promise<StoredEvent[] | undefined>>();
  /** False once an answer could not be checked against the config itself. */
  verified = true;

  private constructor(
    readonly client: KubeClient,
    readonly catalog: Catalog,
    readonly key: HashKey | undefined,
    readonly reach: InstallationScope,
    /** The server's settings could not be read. */
    private readonly isGuess: boolean,
  ) {
    this.settings = catalog.settings;
    this.reader = new SourceReader(client);
  }

  static async open(client: KubeClient, ownNamespace: string | undefined): Promise<Inspector> {
    const { namespace: own, published } = await findInstallation(client, ownNamespace);
    const name = published?.keySecret ?? KEY_SECRET;
    // Without the server's settings, a comparison could differ from the server's own.
    const key =
      published && (await readKey(client, { namespace: own, name }).catch(unlessForbidden));
    const reach = { own, only: published?.namespaces ?? [] };
    const catalog = new Catalog(
      client,
      published ?? { ...DEFAULT_SETTINGS, argoRollouts: true, cronjobs: true, csi: true },
    );
    await catalog.discover();
    return new Inspector(client, catalog, key, reach, !published);
  }

  /** One workload, with a label selector that its pods and revisions match. */
  async workload({ kind, namespace, name }: WorkloadAddress): Promise<{
    object: WorkloadObject;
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
      object,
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
        !this.isGuess || record !== undefined || !workloadRow(incoming.kind).setting,
    );
  }

  async inspect(update: WorkloadUpdate): Promise<Inspection> {
    const { kind } = update.incoming;
    const outside = isServed(kind, this.settings)
      ? whyOutOfScope(update.incoming.namespace, this.reach)
      : `confighash is not turned on for a ${kind}`;
    const namespace = outside ? undefined : await this.#namespace(update.incoming.namespace);
    const found = { update, namespace };
    if (!namespace) {
      const reason = outside ?? `its namespace is not labelled ${ENABLED}=true`;
      return { ...found, standing: { state: 'left-out', reason } };
    }
    const { key } = this;
    const sources = await (key && this.reader.readFor(update, key))?.catch(unlessUnreadable);
    const tooMany = sources instanceof TooManySources ? sources : update.sourcesOrExcess();
    if (tooMany instanceof TooManySources)
      return { ...found, standing: { state: 'left-out', reason: tooMany.message } };
    if (!key || !sources || sources instanceof TooManySources) {
      this.verified = false;
      return { ...found, standing: recordedStanding(update) };
    }
    const facts: Facts = {
      key,
      sources,
      namespace,
      intent: { type: 'apply' },
      now: Date.now(),
    };
    const decision = decide(update, facts);
    const standing = standingOf(update, decision, key.id);
    if (standing.state === 'pending' || standing.state === 'unrecorded') {
      const since = Math.max(0, ...decision.changed.map((id) => sources.get(id)?.writtenAt ?? 0));
      standing.reason = [standing.reason, await this.#obstacle(update.incoming, since)]
        .filter(Boolean)
        .join('; ');
    }
    return { ...found, standing, live: { facts, decision } };
  }

  /** What keeps the leader from writing to a workload. It can't say so in the record, so an Event does. */
  async #obstacle({ namespace, uid }: Workload, since: number): Promise<string | undefined> {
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

  #namespace(name: string): Promise<EnabledNamespace | undefined> {
    const read = () =>
      this.client.get<KubeObject>(namespacePath(name), { metadataOnly: true }).then(
        describeNamespace,
        // A caller who may not read the namespace still learns what the records say.
        (error: unknown) => {
          unlessForbidden(error);
          return { annotations: {}, enabledAt: 0 };
        },
      );
    const namespace = this.#namespaces.get(name) ?? read();
    this.#namespaces.set(name, namespace);
    return namespace;
  }
}

function unlessUnreadable(error: unknown): TooManySources | undefined {
  if (error instanceof TooManySources) return error;
  unlessForbidden(error);
  return undefined;
}
