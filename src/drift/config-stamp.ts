import { HashKey, KEY_BYTES } from '../stamping/key.js';
import { isWorkloadKind, type WorkloadObject } from '../stamping/objects.js';
import { currentStamp } from '../stamping/rule.js';
import { DEFAULT_SETTINGS } from '../stamping/settings.js';
import {
  addressKey,
  addressOf,
  digestSource,
  type Source,
  type SourceAddress,
  type SourceId,
} from '../stamping/source.js';
import { describeWorkload } from '../stamping/workload.js';
import { Write } from '../stamping/write.js';
import { asStored, checkedSource } from './declared.js';
import { at } from './json.js';

export interface StampOptions {
  /** At least 32 bytes. Without a key, a Secret that the workload watches is refused. */
  key?: Uint8Array;
  /** The namespace of objects that name none. The default is `default`. */
  namespace?: string;
  /** Hears of sources that are not among the objects, and of annotations that don't parse. */
  warn?: (message: string) => void;
}

export class KeyNeeded extends Error {
  constructor(id: SourceId) {
    super(
      `hashing ${id} needs a key, or anyone who can read the stamp could test guesses at its values`,
    );
  }
}

/**
 * The stamp that the webhook gives a new workload in a cluster that holds these ConfigMaps and
 * Secrets. Undefined if it is no Deployment, StatefulSet or DaemonSet, or watches nothing.
 */
export function configStamp(
  workload: object,
  objects: readonly object[],
  options: StampOptions = {},
): string | undefined {
  return new Stamper(objects, options).stamp(workload);
}

/** Stamps many workloads from one set of objects, digesting each source once. */
export class Stamper {
  readonly #key: HashKey;
  readonly #objects = new Map<string, object>();
  readonly #sources = new Map<string, Source>();

  constructor(
    objects: readonly object[],
    private readonly options: StampOptions,
  ) {
    this.#key = new HashKey(options.key ?? new Uint8Array(KEY_BYTES));
    for (const object of objects) {
      const [kind, name] = [at(object, 'kind'), at(object, 'metadata', 'name')];
      if (at(object, 'apiVersion') !== 'v1' || typeof name !== 'string') continue;
      if (kind !== 'ConfigMap' && kind !== 'Secret') continue;
      this.#objects.set(`${kind.toLowerCase()}/${this.#namespaceOf(object)}/${name}`, object);
    }
  }

  stamp(workload: object, warn = this.options.warn): string | undefined {
    const write = this.#creation(workload);
    if (!write) return undefined;
    const sources = new Map<SourceId, Source | null>();
    for (const id of write.sourcesToRead()) {
      const source = this.#source(addressOf(id, write.incoming.namespace));
      const isWatched = !('reason' in write.selection.watch(id, source));
      if (!source) warn?.(`${id} is not in the input, so the stamp takes it as absent`);
      else if (isWatched && id.startsWith('secret/') && !this.options.key) throw new KeyNeeded(id);
      sources.set(id, source);
    }
    const stamp = currentStamp(write, { key: this.#key, sources });
    for (const warning of new Set(write.warnings)) warn?.(warning);
    return stamp;
  }

  #creation(workload: object): Write | undefined {
    const kind = at(workload, 'kind');
    if (at(workload, 'apiVersion') !== 'apps/v1' || !isWorkloadKind(kind)) return undefined;
    try {
      const object = asStored(workload) as WorkloadObject;
      const incoming = describeWorkload(kind, object, this.#namespaceOf(workload));
      return new Write(undefined, incoming, DEFAULT_SETTINGS);
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      throw new Error('a field of its pod template has the wrong type', { cause: error });
    }
  }

  #namespaceOf(object: object): string {
    const own = at(object, 'metadata', 'namespace');
    return typeof own === 'string' && own !== '' ? own : (this.options.namespace ?? 'default');
  }

  #source(address: SourceAddress): Source | null {
    const id = addressKey(address);
    const object = this.#objects.get(id);
    if (!object) return null;
    const source =
      this.#sources.get(id) ?? digestSource(this.#key, address, checkedSource(address, object));
    this.#sources.set(id, source);
    return source;
  }
}
