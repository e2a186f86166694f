import type { Settings } from '../base/settings.js';
import type { KubeClient } from '../kube/client/client.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { namespacePath } from '../kube/client/paths.js';
import { describeNamespace } from '../kube/namespaces.js';
import { CLUSTER, listPolicies, withPolicies, type PolicyList } from '../kube/policies.js';
import type { ServerContext } from '../status/context.js';
import type { EnabledNamespace } from '../stamping/facts.js';
import { contextFromWebhook } from './context.js';
import { readMetadata } from './namespaces.js';

/** What a command could learn of a namespace. */
export interface KnownNamespace {
  /** Undefined if it is not enabled. */
  enabled: EnabledNamespace | undefined;
  /** False if the server's flags, its annotations or a policy may set something that is missing here. */
  isWhole: boolean;
}

/** Reads each namespace with its policies once: by the caller's own rights, or else through the webhook. */
export class NamespaceReader {
  readonly #namespaces = new Map<string, Promise<KnownNamespace>>();
  readonly #contexts = new Map<string, Promise<ServerContext | undefined>>();
  #clusterPolicies: Promise<PolicyList | undefined> | undefined;

  constructor(private readonly client: KubeClient) {}

  context(name: string): Promise<ServerContext | undefined> {
    const context = this.#contexts.get(name) ?? contextFromWebhook(this.client, name);
    this.#contexts.set(name, context);
    return context;
  }

  /** `settings` is undefined if they are not known. */
  read(name: string, settings: Settings | undefined): Promise<KnownNamespace> {
    const known = this.#namespaces.get(name) ?? this.#read(name, settings);
    this.#namespaces.set(name, known);
    return known;
  }

  async #read(name: string, settings: Settings | undefined): Promise<KnownNamespace> {
    const object = await readMetadata(this.client, namespacePath(name));
    // Take a namespace that may not be read as enabled, so the caller still learns what records say.
    const namespace =
      object === 'forbidden' ? { annotations: {}, enabledAt: 0 } : describeNamespace(object);
    if (!namespace) return { enabled: undefined, isWhole: true };
    const lists: (PolicyList | undefined)[] = settings?.policies
      ? await Promise.all([(this.#clusterPolicies ??= this.#list(CLUSTER)), this.#list(name)])
      : [];
    const readable = lists.filter((list) => list !== undefined);
    const enabled = withPolicies(namespace, readable);
    if (settings && object !== 'forbidden' && readable.length === lists.length)
      return { enabled, isWhole: true };
    const told = (await this.context(name))?.namespace;
    if (!told) return { enabled, isWhole: false };
    return { enabled: { ...told, isUnreadable: false }, isWhole: !told.isUnreadable };
  }

  async #list(scope: string): Promise<PolicyList | undefined> {
    const policies = await listPolicies(this.client, scope).catch(unlessForbidden);
    return policies && { policies };
  }
}
