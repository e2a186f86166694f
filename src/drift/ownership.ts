import { at, isObject, parseJson, type JsonObject } from '../base/json.js';
import { ownersOf } from '../base/managers.js';
import { LAST_APPLIED } from '../base/names.js';
import type { KubeObject, ManagedFields } from '../base/objects.js';
import { KINDS_WITH_FILLED_MAPS } from './built-ins.js';
import { declaredFields, FieldSet } from './fields.js';
import { ANNOTATIONS } from './manifest-hash.js';
import type { Schema } from './schema.js';

export const DEFAULT_MANAGER = 'kubectl';

/** kubectl's field managers other than server-side apply. */
const CLIENT_SIDE = 'kubectl-client-side-apply';
const KUBECTL_WRITERS = [CLIENT_SIDE, 'kubectl-create', 'kubectl-replace'];

export const writerNames = (manager: string) =>
  manager === DEFAULT_MANAGER ? [manager, ...KUBECTL_WRITERS] : [manager];

/** A live object's field ownership, split between the manager that applies it and all others. */
export class Ownership {
  /** The fields of the manifest that was last applied. */
  readonly claimed: FieldSet;
  /** The fields that other managers own, which an apply would not remove. */
  readonly others: FieldSet;
  /** The object was created or replaced, so `claimed` includes defaults. */
  readonly includesDefaults: boolean;
  /** The manifest from the last-applied-configuration annotation, unless that is stale. */
  readonly lastApplied: JsonObject | undefined;
  /** The last apply was server-side, which stores a null in a map as a zero value. */
  readonly isServerSide: boolean;
  readonly #own: FieldSet;
  readonly #applied: FieldSet;
  readonly #otherEntries: ManagedFields[];

  constructor(live: JsonObject, schema: Schema, manager: string) {
    const { metadata } = live as KubeObject;
    const entries = metadata?.managedFields ?? [];
    const names = writerNames(manager);
    const writers = entries.filter(
      (each) => !each.subresource && names.includes(each.manager ?? ''),
    );
    const applies = writers.filter(({ operation }) => operation === 'Apply');
    const lastAppliedOwners = ownersOf(metadata, [...ANNOTATIONS, LAST_APPLIED]);
    // kubectl's own server-side apply keeps the annotation up to date. Other managers leave it stale.
    const isCurrent = applies.length === 0 || manager === DEFAULT_MANAGER;
    this.lastApplied = isCurrent ? lastAppliedOf(live) : undefined;

    const isClientSide =
      applies.length === 0 || lastAppliedOwners.some((each) => writers.includes(each));
    const own = !isClientSide
      ? applies
      : this.lastApplied
        ? [...writers, ...lastAppliedOwners]
        : writers;
    this.#otherEntries = entries.filter((each) => !own.includes(each));
    this.#own = new FieldSet(treesOf(own));
    this.#applied = new FieldSet(treesOf(isClientSide ? lastAppliedOwners : applies));
    this.isServerSide = !isClientSide;
    this.others = new FieldSet(treesOf(this.#otherEntries));

    this.includesDefaults = applies.length === 0 && !this.lastApplied;
    const copy = isClientSide && this.lastApplied ? [declaredFields(this.lastApplied, schema)] : [];
    const isCreated = this.includesDefaults && !KINDS_WITH_FILLED_MAPS.includes(live.kind);
    this.claimed = isCreated ? this.#own : new FieldSet([...treesOf(applies), ...copy]);
  }

  /** Whether the applier set a field last. Another manager's edit would have taken ownership. */
  isOwn(steps: readonly string[]): boolean {
    if (this.#own.has(steps)) return true;
    // A Secret's `stringData` is claimed under that name and stored in `data`.
    const [first, ...rest] = steps;
    const isWritten = first === 'f:data' && this.#own.has(['f:stringData', ...rest]);
    return isWritten && !this.others.has(steps);
  }

  /** Whether an apply wrote a field last, rather than `kubectl replace` or `rollout undo`. */
  isApplied(steps: readonly string[]): boolean {
    return this.#applied.has(steps);
  }

  /** The names of the other managers that own a field. */
  otherOwners(steps: readonly string[]): string[] {
    return this.#otherEntries
      .filter((entry) => new FieldSet(treesOf([entry])).has(steps))
      .map(({ manager = '' }) => manager);
  }
}

const treesOf = (entries: ManagedFields[]) => entries.flatMap(({ fieldsV1 }) => fieldsV1 ?? []);

export function lastAppliedOf(live: object | undefined): JsonObject | undefined {
  const text = at(live, ...ANNOTATIONS, LAST_APPLIED);
  const manifest = typeof text === 'string' ? parseJson(text) : undefined;
  return isObject(manifest) ? manifest : undefined;
}
