import { removedByFlux } from '../base/flux.js';
import { ENABLED } from '../base/names.js';
import type { KubeObject, Strings, Volume } from '../base/objects.js';
import { Catalog } from '../kube/catalog.js';
import type { KubeClient } from '../kube/client/client.js';
import {
  DEFAULT_NAMESPACE,
  findObserver,
  readPublished,
  type PublishedSettings,
} from '../kube/installation.js';
import { LEASE_NAME, leasePath, type Lease } from '../kube/lease.js';
import { whyOutOfScope } from '../kube/namespaces.js';
import { namespacePath, podPath, resourcePath } from '../kube/client/paths.js';
import {
  INSTALLATION_SELECTOR,
  listWebhookConfigurations,
  serviceNamespace,
  type Webhook,
  type WebhookConfiguration,
} from '../kube/webhook-configuration.js';
import { listWorkloads } from '../kube/workloads.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { contextFromWebhook } from '../operations/context.js';
import { NamespaceReader } from '../operations/namespace-reader.js';
import { NOTHING_INHERITED, type Inherited } from '../policy/config-policy.js';
import type { ServerContext } from '../status/context.js';
import { SnapshotUse } from './snapshot-use.js';

export interface Service {
  spec?: { selector?: Strings; ports?: { port: number }[] };
}

export interface Pod extends KubeObject {
  spec?: { serviceAccountName?: string; containers?: { args?: string[] }[]; volumes?: Volume[] };
  status?: { conditions?: { type: string; status: string }[] };
}

function once<T>(read: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => (result ??= read());
}

/** The installation being checked. Each part is read once, when a check first needs it. */
export class Installation {
  readonly registration: WebhookConfiguration | undefined;
  readonly webhook: Webhook | undefined;
  /** The namespace that confighash runs in. */
  readonly own: string;

  private constructor(
    readonly client: KubeClient,
    /** The namespace given with `-n`, if any. */
    readonly scope: string | undefined,
    /** The webhook configurations that may belong to this installation. */
    readonly registrations: WebhookConfiguration[],
    /** The webhook configurations of other installations. */
    readonly others: WebhookConfiguration[],
    given: string | undefined,
    /** Set for a caller with rights in `scope` alone. It has what the webhook has told them, if anything. */
    readonly team?: { context: ServerContext | undefined },
  ) {
    this.registration = registrations[0];
    this.webhook = this.registration?.webhooks?.[0];
    this.own = given ?? serviceNamespace(this.registration) ?? DEFAULT_NAMESPACE;
  }

  /** `home` is the namespace to look at if there is no `-n`, and the caller may not look everywhere. */
  static async open(
    client: KubeClient,
    { scope, home }: { scope: string | undefined; home: string },
    given: string | undefined,
  ) {
    const all = await listWebhookConfigurations(client).catch(unlessForbidden);
    if (!all) {
      const context = await contextFromWebhook(client, home);
      return new Installation(client, home, [], [], given, { context });
    }
    const matching = all.filter((each) => !given || (serviceNamespace(each) ?? given) === given);
    const others = all.filter((each) => !matching.includes(each));
    const own = given ?? (all.length === 0 ? await findObserver(client) : undefined);
    return new Installation(client, scope, matching, others, own);
  }

  /** The command that prints confighash's logs. */
  get logs(): string {
    return `kubectl -n ${this.own} logs -l ${INSTALLATION_SELECTOR}`;
  }

  /** Whether confighash never acts in a namespace, whatever its settings. */
  isOffLimits(namespace: string): boolean {
    return whyOutOfScope(namespace, { own: this.own, only: [] }) !== undefined;
  }

  readLease(): Promise<Lease | undefined> {
    return this.client.get<Lease>(leasePath(this.own, LEASE_NAME));
  }

  /** The settings that the leader publishes on its Lease. Undefined if there has been no leader. */
  readonly settings = once(async (): Promise<PublishedSettings | undefined> => {
    const { settings, version = '' } = this.team?.context ?? {};
    if (settings) return { ...settings, version, keySecret: '', namespaces: [] };
    return readPublished(await this.readLease());
  });

  async isObserver(): Promise<boolean> {
    if (this.team ?? this.registration) return false;
    return (await this.settings().catch(unlessForbidden))?.observe ?? false;
  }

  readonly service = once(async () => {
    const reference = this.webhook?.clientConfig.service;
    if (!reference) return undefined;
    return this.client.get<Service>(resourcePath('v1', 'services', this.own, reference.name));
  });

  /** The pods behind the webhook's Service. */
  readonly pods = once(async () => {
    const labels = Object.entries((await this.service())?.spec?.selector ?? {});
    if (labels.length === 0) return [];
    const query = { labelSelector: labels.map((pair) => pair.join('=')).join(',') };
    const pods = await this.client.collect<Pod>(podPath(this.own), { query });
    return pods.filter(({ metadata }) => !metadata?.deletionTimestamp);
  });

  /** The labelled namespaces: those that confighash acts in, and the excluded ones with the reason. */
  readonly namespaces = once(async () => {
    if (this.team?.context && this.scope !== undefined)
      return {
        enabled: [this.scope],
        excluded: new Map<string, string>(),
        removedByFlux: new Map<string, string[]>(),
      };
    const scope = { own: this.own, only: (await this.settings())?.namespaces ?? [] };
    const options = { query: { labelSelector: `${ENABLED}=true` }, metadataOnly: true };
    const enabled: string[] = [];
    const excluded = new Map<string, string>();
    const removed = new Map<string, string[]>();
    for (const { metadata } of await this.client.collect<KubeObject>(namespacePath(), options)) {
      if (!metadata?.name || metadata.deletionTimestamp) continue;
      const reason = whyOutOfScope(metadata.name, scope);
      if (reason === undefined) enabled.push(metadata.name);
      else excluded.set(metadata.name, reason);
      removed.set(metadata.name, removedByFlux(metadata));
    }
    return { enabled, excluded, removedByFlux: removed };
  });

  readonly #namespaceReader = once(() => Promise.resolve(new NamespaceReader(this.client)));

  /** What a namespace passes on to its workloads. */
  async inherited(name: string): Promise<Inherited | 'unknown'> {
    const reader = await this.#namespaceReader();
    const { enabled, isWhole } = await reader.read(name, await this.settings());
    return isWhole ? (enabled ?? NOTHING_INHERITED) : 'unknown';
  }

  readonly snapshotUse = once(() => SnapshotUse.read(this.client, this.scope));

  /** The workloads in enabled namespaces. */
  readonly workloads = once(async () => {
    const { enabled } = await this.namespaces();
    const settings = await this.settings();
    if (!settings) return [];
    const catalog = new Catalog(this.client, settings);
    await catalog.discover();
    const all = await listWorkloads(this.client, catalog, this.scope);
    return all.filter(({ incoming }) => enabled.includes(incoming.namespace));
  });
}
