import { isDeepStrictEqual } from 'node:util';
import { scopeId, type Dependency } from '../../sources/dependency.js';
import type { HashKey } from '../../sources/key.js';
import {
  addressKey,
  packSource,
  unpackSource,
  type Source,
  type SourceAddress,
} from '../../sources/source.js';
import type { Host } from '../host.js';
import type { Read, ReadValue } from '../messages.js';
import { backoffMs } from '../tasks.js';

/** Sources with up to this many keys are kept packed. Larger ones would take too long to unpack. */
const PACKED_KEYS = 32;

/** A source that some workload depends on or, for an id such as `secret/shop/`, the names in a collection. */
interface Input<C> {
  readonly id: string;
  consumers: C[];
  /** Undefined until it has been read. A small source is kept packed in a string. */
  value: ReadValue | string | undefined;
  /** The read under way. `again`: the input changed after that began. */
  read: { serial: number; isUrgent: boolean; again: boolean } | undefined;
  /** How it is depended on, by `scopeId`. Kept only if it has too many keys to hold them all. */
  dependencies?: Map<string, Dependency>;
}

/** What the cache keeps on each workload. */
export interface Consumer {
  inputs: readonly Input<Consumer>[];
  lastChanged?: string;
  previousSources?: Map<string, Source | null>;
}

const collectionOf = ({ id }: { id: string }) => id.slice(0, id.lastIndexOf('/') + 1);
const unpacked = (value: ReadValue | string | undefined) =>
  typeof value === 'string' ? unpackSource(value) : value;

/** The digests of the sources that workloads use. A watch event has no data, so each change is read. */
export class SourceCache<C extends Consumer = Consumer> {
  readonly #inputs = new Map<string, Input<C>>();
  /** Inputs that wait to be read together, by collection. */
  readonly #backlog = new Map<string, Set<Input<C>>>();
  /** The same for those whose read has failed, with the number of failures in a row. */
  readonly #failed = new Map<string, { inputs: Set<Input<C>>; failures: number }>();
  #serial = 0;

  constructor(
    private readonly host: Host,
    public key: HashKey,
  ) {}

  get size(): number {
    return this.#inputs.size;
  }

  get isReading(): boolean {
    return [...this.#inputs.values()].some(({ value, read }) => value === undefined && read);
  }

  has(id: string): boolean {
    return this.#inputs.has(id);
  }

  /** Undefined until it has been read. */
  source(id: string): Source | null | undefined {
    const value = unpacked(this.#inputs.get(id)?.value);
    return Array.isArray(value) ? undefined : value;
  }

  names(collection: string): string[] | undefined {
    const value = this.#inputs.get(collection)?.value;
    return Array.isArray(value) ? value : undefined;
  }

  consumersOf(id: string): readonly C[] {
    return this.#inputs.get(id)?.consumers ?? [];
  }

  /** False once a newer read has taken its place. */
  awaits({ id, serial }: Read): boolean {
    return this.#inputs.get(id)?.read?.serial === serial;
  }

  /** Makes a workload depend on just these inputs. Returns whether all of them have been read. */
  subscribe(consumer: C, ids: string[]): boolean {
    const before = new Set(this.#inputsOf(consumer));
    consumer.inputs = ids.map((id) => {
      const known = this.#inputs.get(id);
      if (known && !before.delete(known)) known.consumers.push(consumer);
      if (known) return known;
      const input = { id, consumers: [consumer], value: undefined, read: undefined };
      this.#inputs.set(id, input);
      this.#readLater(input);
      return input;
    });
    for (const input of before) {
      input.consumers.splice(input.consumers.indexOf(consumer), 1);
      if (input.consumers.length > 0) continue;
      this.#inputs.delete(input.id);
      this.#backlog.get(collectionOf(input))?.delete(input);
    }
    return isFullyRead(consumer);
  }

  /** A source with very many keys is read again for each new way in which it is depended on. */
  readFor(id: string, dependency: Dependency): void {
    const input = this.#inputs.get(id);
    if (!input || input.dependencies?.has(scopeId(dependency))) return;
    (input.dependencies ??= new Map()).set(scopeId(dependency), dependency);
    this.#readNow(input);
  }

  readAgain(consumer: C): void {
    for (const input of this.#inputsOf(consumer)) this.#readNow(input);
  }

  /** If the workload reads one of the `changed` sources, none of its reads waits for the backlog. */
  prioritize(consumer: C, changed: Pick<ReadonlySet<string>, 'has'>): void {
    const id = consumer.inputs.find((input) => changed.has(input.id))?.id;
    if (id === undefined) return;
    consumer.lastChanged = id;
    for (const input of this.#inputsOf(consumer))
      if (input.value === undefined && !input.read?.isUrgent) this.#readNow(input);
  }

  /** Digests under the old key are of no use under the new one. */
  useKey(key: HashKey): void {
    this.key = key;
    for (const input of this.#inputs.values()) {
      input.value = undefined;
      this.#readLater(input);
    }
  }

  /** Takes in a watch event. `version` is undefined if the source was deleted. */
  changed(address: SourceAddress, version: string | undefined): void {
    for (const id of [address, { ...address, name: '' }].map(addressKey)) {
      const input = this.#inputs.get(id);
      const value = unpacked(input?.value);
      const isKnown = Array.isArray(value)
        ? value.includes(address.name) === (version !== undefined)
        : value?.version === version;
      if (!input || (isKnown && value !== undefined && !input.read)) continue;
      this.#readNow(input);
      const changed = new Set([id]);
      for (const consumer of input.consumers) this.prioritize(consumer, changed);
    }
  }

  /** A source that a new list lacks may have been deleted while the watch was broken. */
  listed(prefix: string, ids: ReadonlySet<string>): void {
    for (const [id, input] of this.#inputs) {
      const isKnownAbsent = input.value === null && !input.read;
      if (id.startsWith(prefix) && !ids.has(id) && !isKnownAbsent) this.#readLater(input);
    }
  }

  readBacklog(): void {
    for (const inputs of this.#backlog.values())
      if (inputs.size > 0) this.#read([...inputs], false);
    this.#backlog.clear();
  }

  /** Stores the answer to a read. Returns the workloads for which it makes a difference. */
  readEnded(read: Read, value: ReadValue | undefined): readonly C[] {
    const input = this.#inputs.get(read.id);
    if (!input || !this.awaits(read)) return [];
    const again = input.read?.again;
    input.read = undefined;
    if (value === undefined) return this.#readFailed(input);
    if (this.#failed.get(collectionOf(input))?.inputs.size === 0)
      this.#failed.delete(collectionOf(input));
    if (again) this.#readNow(input);

    const old = unpacked(input.value);
    // The log of changes names who wrote a source, also where it only finds the change later.
    const keepsOrigin = this.host.options.settings.changes;
    input.value = isSmall(value) ? packSource(value, keepsOrigin) : value;
    if (old === undefined)
      return Array.isArray(value) ? input.consumers : input.consumers.filter(isFullyRead);
    if (isDeepStrictEqual(contentOf(old), contentOf(value))) return [];
    for (const consumer of input.consumers) {
      if (!Array.isArray(old) && !consumer.previousSources?.has(input.id))
        (consumer.previousSources ??= new Map()).set(input.id, old);
    }
    return input.consumers;
  }

  retry(collection: string): void {
    const inputs = this.#failed.get(collection)?.inputs;
    for (const input of inputs ?? [])
      if (!input.read && input.consumers.length > 0) this.#readLater(input);
    inputs?.clear();
  }

  #inputsOf({ inputs }: C) {
    return inputs as readonly Input<C>[];
  }

  #readLater(input: Input<C>): void {
    input.read = undefined;
    const collection = collectionOf(input);
    this.#backlog.set(
      collection,
      (this.#backlog.get(collection) ?? new Set<Input<C>>()).add(input),
    );
  }

  /** Until the answer comes, the input's consumers go by the last one. */
  #readNow(input: Input<C>): void {
    this.#backlog.get(collectionOf(input))?.delete(input);
    if (input.read?.isUrgent) input.read.again = true;
    else this.#read([input], true);
  }

  #read(inputs: Input<C>[], isUrgent: boolean): void {
    const reads = inputs.map((input) => {
      const serial = ++this.#serial;
      input.read = { serial, isUrgent, again: false };
      return { id: input.id, serial, dependencies: [...(input.dependencies?.values() ?? [])] };
    });
    this.host.emit({ type: 'read', reads, key: this.key, isUrgent });
  }

  /** The failed reads of a collection are tried again together. */
  #readFailed(input: Input<C>): [] {
    const collection = collectionOf(input);
    const failed = this.#failed.get(collection) ?? { inputs: new Set<Input<C>>(), failures: 0 };
    if (failed.inputs.size === 0) {
      const at = this.host.now + backoffMs(++failed.failures);
      this.host.emit({ type: 'timer', timer: { name: 'retry-reads', collection }, at });
    }
    this.#failed.set(collection, failed);
    failed.inputs.add(input);
    return [];
  }
}

const isFullyRead = ({ inputs }: Consumer) => inputs.every(({ value }) => value !== undefined);

const isSmall = (value: ReadValue): value is Source =>
  value !== null &&
  !Array.isArray(value) &&
  !value.narrowed &&
  !value.mounts &&
  value.values.size <= PACKED_KEYS;

const contentOf = (value: ReadValue) =>
  !value || Array.isArray(value)
    ? value
    : [value.values, value.binary, value.annotations, value.narrowed, value.mounts];
