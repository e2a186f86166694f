import { isDeepStrictEqual } from 'node:util';
import type { Workload } from '../kinds/workload.js';
import type { HashKey } from '../sources/key.js';
import {
  addressKey,
  addressOf,
  type Source,
  type SourceAddress,
  type SourceId,
} from '../sources/source.js';
import type { Step } from './messages.js';
import type { Input, State, Tracked } from './state.js';

/** The key of a source anywhere in the cluster, such as `secret/shop/db`. */
export const inputKey = (id: SourceId, { namespace }: Workload) =>
  addressKey(addressOf(id, namespace));

/** The source behind a key. Undefined until it has been read. */
export function sourceAt(state: State, key: string): Source | null | undefined {
  const value = state.inputs.get(key)?.value;
  return Array.isArray(value) ? undefined : value;
}

/** Makes a workload depend on just these inputs. New ones are read, and unused ones forgotten. */
export function subscribe(step: Step, tracked: Tracked, addresses: SourceAddress[]): void {
  const { inputs } = step.state;
  const keys = addresses.map((address) => {
    const key = addressKey(address);
    const known = inputs.get(key);
    const input = known ?? { address, consumers: new Set(), failures: 0 };
    input.consumers.add(tracked);
    inputs.set(key, input);
    if (!known) reread(step, input);
    return key;
  });
  const kept = new Set(keys);
  for (const key of tracked.inputs.filter((each) => !kept.has(each))) {
    const consumers = inputs.get(key)?.consumers;
    consumers?.delete(tracked);
    if (consumers?.size === 0) inputs.delete(key);
  }
  tracked.inputs = keys;
}

/** Reads an input once more. Until the answer comes, its consumers go by the last one. */
export function reread({ state, effects }: Step, input: Input | undefined): void {
  if (!input || input.read === 'backing-off') return;
  if (!input.read) effects.push({ type: 'read', input, key: state.key });
  input.read = input.read ? 'again' : 'running';
}

/** Takes note of a watch event, which carries a source's version and none of its data. */
export function sourceChanged(
  step: Step,
  address: SourceAddress,
  version: string | undefined,
): void {
  const { inputs } = step.state;
  for (const input of [address, { ...address, name: '' }].map((each) =>
    inputs.get(addressKey(each)),
  )) {
    const value = input?.value;
    const isKnown = Array.isArray(value)
      ? value.includes(address.name) === (version !== undefined)
      : value?.resourceVersion === version;
    if (!isKnown || input?.read) reread(step, input);
  }
}

/** Stores the answer to a read. Returns the workloads for which it makes a difference. */
export function readEnded(
  step: Step,
  input: Input,
  key: HashKey,
  value: Input['value'],
): Tracked[] {
  const { state, now, effects } = step;
  const id = addressKey(input.address);
  if (state.inputs.get(id) !== input) return [];
  if (value === undefined) {
    input.read = 'backing-off';
    effects.push({ type: 'timer', id, at: now + backoffMs(++input.failures) });
    return [];
  }
  const { value: old, read } = input;
  const isUsable = key === state.key;
  input.read = undefined;
  input.failures = 0;
  if (read === 'again' || !isUsable) reread(step, input);
  if (!isUsable) return [];

  input.value = value;
  if (isDeepStrictEqual(contentOf(old), contentOf(value))) return [];
  if (old !== undefined && !Array.isArray(old)) {
    for (const consumer of input.consumers) {
      if (!consumer.baseline?.has(id)) (consumer.baseline ??= new Map()).set(id, old);
    }
  }
  return [...input.consumers];
}

const contentOf = (value: Input['value']) =>
  !value || Array.isArray(value) ? value : [value.values, value.binary, value.annotations];

/** The wait after some failures in a row: it doubles from 200 ms up to 30 s. */
export const backoffMs = (failures: number) => Math.min(100 * 2 ** failures, 30_000);
