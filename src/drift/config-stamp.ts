import { at } from '../base/json.js';
import type { WorkloadObject } from '../base/objects.js';
import { DEFAULT_SETTINGS } from '../base/settings.js';
import { isServed, workloadKindOf } from '../kinds/table.js';
import { describeWorkload } from '../kinds/workload.js';
import { HashKey, KEY_BYTES } from '../sources/key.js';
import { SOURCE_TABLE, sourceKindOf } from '../sources/kinds.js';
import {
  addressKey,
  addressOf,
  digestSource,
  type Source,
  type SourceAddress,
  type SourceId,
} from '../sources/source.js';
import { currentStamp } from '../stamping/config.js';
import { WorkloadUpdate } from '../stamping/update.js';
import { asStored, checkedSource } from './declared.js';

export interface StampOptions {
  /** At least 32 bytes. Without a key, stamping a workload that watches a Secret throws. */
  key?: Uint8Array;
  /** The namespace of objects that name none. The default is `default`. */
  namespace?: string;
  /** Called for each source that is not among the objects, and for each invalid annotation. */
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
 * The stamp that the webhook would give a new workload, given these ConfigMaps and Secrets.
 * Undefined if the object is not a Deployment, StatefulSet or DaemonSet, or watches nothing.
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
      const [kind, name] = [sourceKindOf(object), at(object, 'metadata', 'name')];
      if (!kind || typeof name !== 'string') continue;
      this.#objects.set(addressKey({ kind, namespace: this.#namespaceOf(object), name }), object);
    }
  }

  stamp(workload: object, warn = this.options.warn): string | undefined {
    const update = this.#creation(workload);
    if (!update) return undefined;
    const sources = new Map<SourceId, Source | null>();
    for (const id of update.sourcesToRead()) {
      const address = addressOf(id, update.incoming.namespace);
      const source = this.#source(address);
      const needsKey = SOURCE_TABLE[address.kind].confidential && !this.options.key;
      const isWatched = !('reason' in update.selection.dependency(id, source));
      if (!source) warn?.(`${id} is not in the input, so the stamp takes it as absent`);
      else if (isWatched && needsKey) throw new KeyNeeded(id);
      sources.set(id, source);
    }
    const stamp = currentStamp(update, { key: this.#key, sources });
    for (const warning of new Set(update.warnings)) warn?.(warning);
    return stamp;
  }

  #creation(workload: object): WorkloadUpdate | undefined {
    const kind = workloadKindOf(workload);
    if (!kind || !isServed(kind, DEFAULT_SETTINGS)) return undefined;
    try {
      const object = asStored(workload) as WorkloadObject;
      const incoming = describeWorkload(kind, object, this.#namespaceOf(workload));
      return new WorkloadUpdate(undefined, incoming, DEFAULT_SETTINGS);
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
