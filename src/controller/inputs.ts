import { isDeepStrictEqual } from 'node:util';
import type { Workload } from '../kinds/workload.js';
import {
  addressKey,
  addressOf,
  packSource,
  unpackSource,
  type Source,
  type SourceAddress,
  type SourceId,
} from '../sources/source.js';
import type { Step } from './messages.js';
import { isListed, type Input, type Read, type State, type Tracked } from './state.js';

/** Sources with up to this many keys are kept packed. Larger ones would take too long to unpack. */
const PACKED_KEYS = 32;

/** The id of a source anywhere in the cluster, such as `secret/shop/db`. */
export const inputKey = (id: SourceId, { namespace }: Pick<Workload, 'namespace'>) =>
  addressKey(addressOf(id, namespace));
export const addressOfInput = ({ id }: Input) => addressOf(id as SourceId, '');
const collectionOf = ({ id }: Input) => id.slice(0, id.lastIndexOf('/') + 1);

const unpacked = (value: Input['value']) =>
  typeof value === 'string' ? unpackSource(value) : value;

/** The source behind an id. Undefined until it has been read. */
export function sourceAt(state: State, id: string): Source | null | undefined {
  const value = unpacked(state.inputs.get(id)?.value);
  return Array.isArray(value) ? undefined : value;
}

/** Makes a workload depend on just these inputs. New ones join the backlog, and unused ones go. */
export function subscribe(step: Step, tracked: Tracked, ids: string[]): void {
  const { state } = step;
  const before = new Set(tracked.inputs);
  tracked.inputs = ids.map((id) => {
    const known = state.inputs.get(id);
    const input = known ?? { id, consumers: [tracked], value: undefined, read: undefined };
    if (known && !before.delete(known)) known.consumers.push(tracked);
    if (!known) {
      state.inputs.set(id, input);
      readLater(state, input);
    }
    return input;
  });
  for (const input of before) {
    input.consumers.splice(input.consumers.indexOf(tracked), 1);
    if (input.consumers.length > 0) continue;
    state.inputs.delete(input.id);
    state.backlog.get(collectionOf(input))?.delete(input);
    input.read = undefined;
  }
  const changed = tracked.inputs.find(({ id }) => state.early.has(id));
  if (changed) hurry(step, tracked, changed);
}

/** Has an input read along with the others of its collection. */
export function readLater({ backlog }: State, input: Input): void {
  input.read = undefined;
  backlog.set(
    collectionOf(input),
    (backlog.get(collectionOf(input)) ?? new Set<Input>()).add(input),
  );
}

/** The backlog waits for the lists of workloads, so that each collection is read in one go. */
export function readBacklog({ state, effects }: Step): void {
  if (!isListed(state)) return;
  for (const inputs of state.backlog.values()) {
    const reads = [...inputs].map(
      (input) => (input.read = { input, isUrgent: false, again: false }),
    );
    if (reads.length > 0) effects.push({ type: 'read', reads, key: state.key });
  }
  state.backlog.clear();
}

/** Reads an input at once. Until the answer comes, its consumers go by the last one. */
export function reread({ state, effects }: Step, input: Input): void {
  if (input.read?.isUrgent) input.read.again = true;
  else {
    state.backlog.get(collectionOf(input))?.delete(input);
    input.read = { input, isUrgent: true, again: false };
    effects.push({ type: 'read', reads: [input.read], key: state.key });
  }
}

/** A source of this workload has just changed, so none of its reads waits for the backlog. */
function hurry(step: Step, tracked: Tracked, changed: Input): void {
  tracked.changed = changed;
  for (const input of tracked.inputs) {
    if (input.value === undefined && !input.read?.isUrgent) reread(step, input);
  }
}

/** Takes note of a watch event, which carries a source's version and none of its data. */
export function sourceChanged(
  step: Step,
  address: SourceAddress,
  version: string | undefined,
): void {
  const { state, effects } = step;
  const { namespace } = address;
  if (!isListed(state) && state.namespaces.has(namespace)) {
    // Its consumers may be at the end of a long list, so their namespace is listed ahead of it.
    if (!state.early.has(namespace)) effects.push({ type: 'list', namespace });
    state.early.add(namespace).add(addressKey(address));
  }
  for (const input of [address, { ...address, name: '' }].flatMap(
    (each) => state.inputs.get(addressKey(each)) ?? [],
  )) {
    const value = unpacked(input.value);
    const isKnown = Array.isArray(value)
      ? value.includes(address.name) === (version !== undefined)
      : value?.version === version;
    if (isKnown && value !== undefined && !input.read) continue;
    reread(step, input);
    for (const consumer of input.consumers) hurry(step, consumer, input);
  }
}

/** Stores the answer to a read. Returns the workloads for which it makes a difference. */
export function readEnded(
  step: Step,
  read: Read,
  value: Source | null | string[] | undefined,
): Tracked[] {
  const { input } = read;
  if (input.read !== read) return [];
  input.read = undefined;
  if (value === undefined) return readFailed(step, input);
  if (step.state.failed.get(collectionOf(input))?.inputs.size === 0)
    step.state.failed.delete(collectionOf(input));
  if (read.again) reread(step, input);

  const old = unpacked(input.value);
  const isSmall =
    value &&
    !Array.isArray(value) &&
    !value.narrowed &&
    !value.mounts &&
    value.values.size <= PACKED_KEYS;
  input.value = isSmall ? packSource(value) : value;
  const isReady = ({ inputs }: Tracked) => inputs.every((each) => each.value !== undefined);
  if (old === undefined)
    return input.consumers.filter((each) => Array.isArray(value) || isReady(each));
  if (isDeepStrictEqual(contentOf(old), contentOf(value))) return [];
  for (const consumer of input.consumers) {
    if (!Array.isArray(old) && !consumer.baseline?.has(input.id))
      (consumer.baseline ??= new Map()).set(input.id, old);
  }
  return input.consumers;
}

const contentOf = (value: Source | null | string[]) =>
  !value || Array.isArray(value)
    ? value
    : [value.values, value.binary, value.annotations, value.narrowed, value.mounts];

/** The failed reads of a collection are tried again together, when the timer with its id fires. */
function readFailed({ state, now, effects }: Step, input: Input): [] {
  const id = collectionOf(input);
  const failed = state.failed.get(id) ?? { inputs: new Set<Input>(), failures: 0 };
  if (failed.inputs.size === 0)
    effects.push({ type: 'timer', id, at: now + backoffMs(++failed.failures) });
  state.failed.set(id, failed);
  failed.inputs.add(input);
  return [];
}

export function retryReads(state: State, collection: string): void {
  const inputs = state.failed.get(collection)?.inputs;
  for (const input of inputs ?? [])
    if (!input.read && input.consumers.length > 0) readLater(state, input);
  inputs?.clear();
}

/** The wait after some failures in a row: it doubles from 200 ms up to 30 s. */
export const backoffMs = (failures: number) => Math.min(100 * 2 ** failures, 30_000);
