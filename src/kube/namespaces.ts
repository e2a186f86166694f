import { isDeepStrictEqual } from 'node:util';
import { relevantAnnotations } from '../base/annotations.js';
import { ENABLED } from '../base/names.js';
import type { KubeObject, Strings } from '../base/objects.js';
import { FreshReads } from './fresh.js';
import { namespacePath } from './paths.js';
import { reflect, type ReflectorContext } from './reflector.js';

/** The namespaces that an installation may act in. */
export interface Reach {
  own: string;
  /** From `--namespaces`; empty is the whole cluster. */
  only: readonly string[];
}

/** Why a namespace is off limits whatever its label says, or undefined. */
export function outOfReach(name: string, { own, only }: Reach): string | undefined {
  // Stamping these would let a fault in confighash stand in the way of its own repair.
  if (name === own || name === 'kube-system') return `confighash never acts in ${name}`;
  if (only.length > 0 && !only.includes(name)) return 'its namespace is not in --namespaces';
  return undefined;
}

/** A namespace's annotations if it is enabled, else undefined. */
export function enabledAnnotations(namespace: KubeObject | undefined): Strings | undefined {
  const enabled = namespace?.metadata?.labels?.[ENABLED] === 'true';
  return enabled ? relevantAnnotations(namespace.metadata?.annotations) : undefined;
}

/** Which namespaces are enabled, and with which annotations. */
export class Namespaces {
  readonly #enabled = new Map<string, Strings>();
  readonly #listeners = new Set<(name: string) => void>();
  readonly #reads = new FreshReads<Strings | undefined>();

  constructor(
    private readonly context: ReflectorContext,
    private readonly reach: Reach,
  ) {}

  /** As the watch last saw it. */
  cached(name: string): Strings | undefined {
    return this.#enabled.get(name);
  }

  async fresh(name: string): Promise<Strings | undefined> {
    if (outOfReach(name, this.reach) !== undefined) return undefined;
    const options = { metadataOnly: true, timeoutMs: 10_000 };
    return this.#reads.read(name, async () =>
      enabledAnnotations(await this.context.client.get<KubeObject>(namespacePath(name), options)),
    );
  }

  /** Calls `listener` when a namespace is enabled, disabled or annotated, until `signal` aborts. */
  onChange(listener: (name: string) => void, signal: AbortSignal): void {
    this.#listeners.add(listener);
    signal.addEventListener('abort', () => this.#listeners.delete(listener));
  }

  follow(signal: AbortSignal): Promise<void> {
    const nameOf = (object: KubeObject) => object.metadata?.name ?? '';
    const update = (object: KubeObject) => this.#set(nameOf(object), enabledAnnotations(object));
    return reflect<KubeObject>(
      this.context,
      { path: namespacePath(), query: { labelSelector: `${ENABLED}=true` }, metadataOnly: true },
      {
        replace: async (items) => {
          const gone = new Set(this.#enabled.keys());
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

  #set(name: string, annotations: Strings | undefined): void {
    if (outOfReach(name, this.reach) !== undefined) return;
    if (isDeepStrictEqual(this.#enabled.get(name), annotations)) return;
    if (annotations) this.#enabled.set(name, annotations);
    else this.#enabled.delete(name);
    for (const listener of this.#listeners) listener(name);
  }
}
