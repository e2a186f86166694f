import pMap from 'p-map';
import { UserError } from '../base/errors.js';
import { groupBy } from '../base/group.js';
import { ENABLED } from '../base/names.js';
import type { WorkloadObject } from '../base/objects.js';
import { DEFAULT_SETTINGS, type Settings } from '../base/settings.js';
import { ownerKey, type Pod } from '../kinds/pod.js';
import { workloadRefOf } from '../kinds/workload-ref.js';
import { WORKLOAD_REF_KIND, isServed, workloadRow, type WorkloadKind } from '../kinds/table.js';
import { selectorOf, type WorkloadAddress } from '../kinds/workload.js';
import { OBSTACLES } from '../reporting/events.js';
import { explainState } from '../reporting/state.js';
import type { HashKey } from '../sources/key.js';
import { CSI } from '../sources/kinds.js';
import { addressKey, type SourceAddress } from '../sources/source.js';
import { evaluate } from '../stamping/rule.js';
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
import { whyOutOfScope, type InstallationScope } from '../kube/namespaces.js';
import { objectPath, pathTo } from '../kube/client/paths.js';
import { PodReader, type PodScope } from '../kube/pods.js';
import { SourceReader } from '../kube/sources.js';
import { listWorkloads } from '../kube/workloads.js';
import { PARALLEL } from './concurrency.js';
import { unlessRefused } from './context.js';
import { statusFromWebhook } from './dry-run.js';
import { NamespaceReader, type KnownNamespace } from './namespace-reader.js';
import { readMetadata } from './namespaces.js';

/** With these, every kind of workload is read, and a record shows whether its kind is turned on. */
const GUESSED_SETTINGS = { ...DEFAULT_SETTINGS, argoRollouts: true, cronjobs: true, csi: true };

/**
 * Reads workloads with the caller's rights, and applies the server's rule to them. It caches what
 * workloads share, so a command that polls calls `reopen` each time.
 */
export class Inspector {
  readonly reader: SourceReader;
  readonly settings: Settings;
  readonly #warnings = new Map<string, Promise<StoredEvent[] | undefined>>();
  readonly #ages = new Map<string, Promise<Age | null | 'unknown'>>();
  /** False once a status has come from a record alone, since neither the caller nor the webhook could check it. */
  verified = true;

  private constructor(
    readonly client: KubeClient,
    readonly catalog: Catalog,
    readonly key: HashKey | undefined,
    readonly installation: InstallationScope,
    /** Undefined if neither the Lease nor the webhook has told them, so that `settings` is a guess. */
    readonly knownSettings: Settings | undefined,
    private readonly readers: { pods: PodReader; namespaces: NamespaceReader },
  ) {
    this.settings = catalog.settings;
    this.reader = new SourceReader(client);
  }

  /** `namespace` is where to ask the webhook for the server's settings, if the Lease may not be read. */
  static async open(
    client: KubeClient,
    { own: given, namespace }: { own: string | undefined; namespace?: string },
    previous?: Inspector,
  ): Promise<Inspector> {
    const { namespace: own, published, isForbidden } = await findInstallation(client, given);
    const name = published?.keySecret ?? KEY_SECRET;
    // Without the server's settings, a comparison could differ from the server's own.
    const key =
      published && (await readKey(client, { namespace: own, name }).catch(unlessForbidden));
    const installation = { own, only: published?.namespaces ?? [] };
    const namespaces = new NamespaceReader(client);
    const context = isForbidden && namespace ? await namespaces.context(namespace) : undefined;
    const settings = published ?? context?.settings ?? previous?.knownSettings;
    const catalog = new Catalog(client, settings ?? GUESSED_SETTINGS);
    await catalog.discover();
    const pods = new PodReader(client, previous?.readers.pods);
    return new Inspector(client, catalog, key, installation, settings, { pods, namespaces });
  }

  /** A new Inspector that reads all again, except pods that have not changed. */
  reopen(): Promise<Inspector> {
    return Inspector.open(this.client, { own: this.installation.own }, this);
  }

  namespace(name: string): Promise<KnownNamespace> {
    return this.readers.namespaces.read(name, this.knownSettings);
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
    const update = WorkloadUpdate.unchanged(this.catalog.describe(kind, object), this.settings);
    return { selector: selectorOf(object), update: await this.#underPolicies(update) };
  }

  /** Every workload in a namespace, or in all, sorted. */
  async workloads(
    namespace: string | undefined,
    selector?: string,
    onForbidden?: (kind: WorkloadKind) => void,
  ): Promise<WorkloadUpdate[]> {
    const all = await listWorkloads(this.client, this.catalog, namespace, selector, onForbidden);
    const served = all.filter(
      ({ incoming, record }) => this.knownSettings ?? record ?? !workloadRow(incoming.kind).setting,
    );
    return this.settings.policies
      ? pMap(served, (each) => this.#underPolicies(each), PARALLEL)
      : served;
  }

  async #underPolicies(update: WorkloadUpdate): Promise<WorkloadUpdate> {
    if (!this.settings.policies) return update;
    return update.under((await this.namespace(update.incoming.namespace)).enabled);
  }

  async status(update: WorkloadUpdate): Promise<WorkloadStatus> {
    return (await this.inspect(update)).status;
  }

  /** A workload's status without pods, and what that was made from. */
  async inspect(
    update: WorkloadUpdate,
  ): Promise<StatusInput & { status: WorkloadStatus; isVerdict: boolean }> {
    const { incoming } = update;
    const outOfScope = this.#whyUnserved(incoming);
    const namespace = outOfScope ? undefined : (await this.namespace(incoming.namespace)).enabled;
    const input: StatusInput = namespace
      ? await this.#evaluate(update, namespace)
      : { update, excluded: outOfScope ?? `its namespace is not labelled ${ENABLED}=true` };
    const isUnchecked = !input.evaluation && input.excluded === undefined;
    const verdict = isUnchecked ? await this.#verdict(update) : undefined;
    if (isUnchecked && !verdict) this.verified = false;
    const status = verdict ?? { ...workloadStatus(input, Date.now()), reason: explainState(input) };
    if (status.verified && (status.state === 'pending' || status.state === 'unrecorded'))
      status.reason = [status.reason, await this.#writeError(input)].filter(Boolean).join('; ');
    return { ...input, status, isVerdict: verdict !== undefined };
  }

  #whyUnserved({ kind, namespace }: WorkloadAddress): string | undefined {
    if (this.settings.observe) return 'confighash only observes; see confighash report';
    if (!isServed(kind, this.settings)) return `confighash is not turned on for a ${kind}`;
    return whyOutOfScope(namespace, this.installation);
  }

  /** The webhook's word on a workload, if it has told the caller the context of that namespace. */
  async #verdict(update: WorkloadUpdate): Promise<WorkloadStatus | undefined> {
    if (!(await this.readers.namespaces.context(update.incoming.namespace))) return undefined;
    return statusFromWebhook(this.client, update).catch(unlessRefused);
  }

  /** Undefined if pods may not be listed. Those for which `needsWhole` holds are read whole. */
  async podsByOwner(scope: PodScope, needsWhole: (pod: Pod) => boolean | Promise<boolean>) {
    const pods = await this.readers.pods.list(scope, needsWhole).catch(unlessForbidden);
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

  async #evaluate(update: WorkloadUpdate, namespace: EnabledNamespace): Promise<StatusInput> {
    const { key } = this;
    const sources = await (key && this.reader.readFor(update, key))?.catch(unlessUnreadable);
    const tooMany = sources instanceof TooManySources ? sources : update.sourcesOrExcess();
    if (tooMany instanceof TooManySources) return { update, namespace, excluded: tooMany.message };
    if (!key || !sources || sources instanceof TooManySources) return { update, namespace };
    const evaluation = evaluate(update, { key, namespace, sources, now: Date.now() });
    return { update, namespace, evaluation };
  }

  /** Why the leader can't write to a workload. That can't be in the record, so it is in an Event. */
  async #writeError({ update, evaluation }: StatusInput): Promise<string | undefined> {
    const { namespace, uid } = update.incoming;
    const times = evaluation?.decision.changed.map(
      (id) => evaluation.facts.sources.get(id)?.writtenAt ?? 0,
    );
    const since = Math.max(0, ...(times ?? update.record?.rolls ?? []));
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
}

function unlessUnreadable(error: unknown): TooManySources | undefined {
  if (error instanceof TooManySources) return error;
  unlessForbidden(error);
  return undefined;
}
