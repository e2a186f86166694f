import { isDeepStrictEqual } from 'node:util';
import { relevantAnnotations } from '../base/annotations.js';
import { writtenAt } from '../base/managers.js';
import { ENABLED } from '../base/names.js';
import type { KubeObject } from '../base/objects.js';
import type { EnabledNamespace } from '../stamping/facts.js';
import { ChangeEmitter } from '../support/emitter.js';
import { FreshReads } from './client/fresh-reads.js';
import { namespacePath } from './client/paths.js';
import { CLUSTER, withPolicies } from './policies.js';
import type { PolicyStore } from './policy-store.js';
import { reflect, type ReflectorContext } from './reflector.js';

/** The namespaces that an installation may act in. */
export interface InstallationScope {
  own: string;
  /** From `--namespaces`; empty is the whole cluster. */
  only: readonly string[];
  /** An observer needs no label. */
  observes?: boolean;
}

/** Where to list and watch: in each of `--namespaces`, or else in the whole cluster (undefined). */
export const watchScopes = (only: readonly string[]): readonly (string | undefined)[] =>
  only.length > 0 ? only : [undefined];

/** Why a namespace is off limits whatever its label says, or undefined. */
export function whyOutOfScope(name: string, { own, only }: InstallationScope): string | undefined {
  // If confighash acted here, a fault in it could block the very deploy that repairs it.
  if (name === own || name === 'kube-system') return `confighash never acts in ${name}`;
  if (only.length > 0 && !only.includes(name)) return 'its namespace is not in --namespaces';
  return undefined;
}

/** What the rule needs to know of a namespace. Undefined unless it is labelled as enabled. */
export function describeNamespace(
  namespace: KubeObject | undefined,
  needsLabel = true,
): EnabledNamespace | undefined {
  const metadata = namespace?.metadata;
  if (!metadata || (needsLabel && metadata.labels?.[ENABLED] !== 'true')) return undefined;
  const enabledAt = writtenAt(metadata, ['metadata', 'labels', ENABLED]);
  return {
    annotations: relevantAnnotations(metadata.annotations),
    labels: metadata.labels,
    enabledAt,
    resourceVersion: Number(metadata.resourceVersion),
  };
}

/** Which namespaces are enabled, and with which annotations and policies. */
export class Namespaces {
  /** As the watch has them, without policies. */
  readonly #labelled = new Map<string, EnabledNamespace>();
  readonly #enabled = new Map<string, EnabledNamespace>();
  readonly #changes = new ChangeEmitter<[name: string]>();
  /** Calls a listener when a namespace is enabled, disabled or annotated, or its policies change. */
  readonly onChange = this.#changes.subscribe;
  readonly #reads = new FreshReads<EnabledNamespace | undefined>();

  constructor(
    private readonly context: ReflectorContext,
    private readonly installation: InstallationScope,
    /** Undefined while policies are off. */
    readonly policies?: PolicyStore,
  ) {
    policies?.onChange((scope) => {
      for (const name of scope === CLUSTER ? this.#labelled.keys() : [scope]) this.#update(name);
    });
  }

  /** The namespace as the watches last saw it. Undefined unless it is enabled, and its policies are in. */
  cached(name: string): EnabledNamespace | undefined {
    return this.#enabled.get(name);
  }

  get names(): Iterable<string> {
    return this.#enabled.keys();
  }

  async fresh(name: string): Promise<EnabledNamespace | undefined> {
    return this.withFreshPolicies(name, await this.freshAlone(name));
  }

  async withFreshPolicies(name: string, namespace: EnabledNamespace | undefined) {
    const { policies } = this;
    if (!namespace || !policies) return namespace;
    return withPolicies(
      namespace,
      await Promise.all([CLUSTER, name].map((each) => policies.fresh(each))),
    );
  }

  /** The Namespace itself, without policies. */
  async freshAlone(name: string): Promise<EnabledNamespace | undefined> {
    if (whyOutOfScope(name, this.installation) !== undefined) return undefined;
    const options = { metadataOnly: true, timeoutMs: 10_000 };
    return this.#reads.read(name, async () =>
      describeNamespace(
        await this.context.client.get<KubeObject>(namespacePath(name), options),
        !this.installation.observes,
      ),
    );
  }

  follow(signal: AbortSignal): Promise<void> {
    const nameOf = (object: KubeObject) => object.metadata?.name ?? '';
    const needsLabel = !this.installation.observes;
    const query = needsLabel ? { labelSelector: `${ENABLED}=true` } : undefined;
    const update = (object: KubeObject) =>
      this.#set(nameOf(object), describeNamespace(object, needsLabel));
    return reflect<KubeObject>(
      this.context,
      { path: namespacePath(), query, metadataOnly: true },
      {
        replace: async (items) => {
          const gone = new Set(this.#labelled.keys());
          for await (const object of items) {
            gone.delete(nameOf(object));
            update(object);
          }
          for (const name of gone) this.#set(name, undefined);
        },
        update,
        remove: (object) => this.#set(nameOf(object), undefined),
      },
      signal,
    );
  }

  #set(name: string, namespace: EnabledNamespace | undefined): void {
    if (whyOutOfScope(name, this.installation) !== undefined) return;
    if (namespace) this.#labelled.set(name, namespace);
    else this.#labelled.delete(name);
    this.#update(name);
  }

  #update(name: string): void {
    const labelled = this.#labelled.get(name);
    const lists = this.policies && [CLUSTER, name].map((each) => this.policies?.cached(each));
    const namespace = !lists
      ? labelled
      : labelled && lists.every((list) => list !== undefined)
        ? withPolicies(labelled, lists)
        : undefined;
    if (isDeepStrictEqual(this.#enabled.get(name), namespace)) return;
    if (namespace) this.#enabled.set(name, namespace);
    else this.#enabled.delete(name);
    this.#changes.emit(name);
  }
}
