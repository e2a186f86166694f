import { at, isObject, type JsonObject } from '../base/json.js';
import { ownersOf } from '../base/managers.js';
import { LAST_APPLIED } from '../base/names.js';
import type { KubeObject, ManagedFields } from '../base/objects.js';
import { KINDS_WITH_FILLED_MAPS } from './built-ins.js';
import { declaredFields, Fields } from './fields.js';
import { ANNOTATIONS } from './manifest-hash.js';
import type { Schema } from './schema.js';

export const DEFAULT_MANAGER = 'kubectl';

/** The names under which kubectl writes a manifest other than by server-side apply. */
const CLIENT_SIDE = 'kubectl-client-side-apply';
const KUBECTL_WRITERS = [CLIENT_SIDE, 'kubectl-create', 'kubectl-replace'];

export const writerNames = (manager: string) =>
  manager === DEFAULT_MANAGER ? [manager, ...KUBECTL_WRITERS] : [manager];

/** Who wrote what in a live object, from the point of view of the manager that applies it. */
export class Ownership {
  /** The fields of the manifest that was last applied. */
  readonly claimed: Fields;
  /** The fields that other managers hold, which an apply would not remove. */
  readonly held: Fields;
  /** The object was created or replaced, so `claimed` includes defaults. */
  readonly includesDefaults: boolean;
  /** The manifest itself, where a client-side apply left it. */
  readonly lastApplied: JsonObject | undefined;
  /** It was last applied on the server, which stores a null in a map as a zero. */
  readonly isServerSide: boolean;
  readonly #own: Fields;
  readonly #applied: Fields;
  readonly #others: ManagedFields[];

  constructor(live: JsonObject, schema: Schema, manager: string) {
    const { metadata } = live as KubeObject;
    const entries = metadata?.managedFields ?? [];
    const names = writerNames(manager);
    const writers = entries.filter(
      (each) => !each.subresource && names.includes(each.manager ?? ''),
    );
    const applies = writers.filter(({ operation }) => operation === 'Apply');
    const annotators = ownersOf(metadata, [...ANNOTATIONS, LAST_APPLIED]);
    // kubectl's own server-side apply keeps the annotation up to date. Other managers leave it stale.
    const isCurrent = applies.length === 0 || manager === DEFAULT_MANAGER;
    this.lastApplied = isCurrent ? lastAppliedOf(live) : undefined;

    const isClientSide = applies.length === 0 || annotators.some((each) => writers.includes(each));
    const own = !isClientSide ? applies : this.lastApplied ? [...writers, ...annotators] : writers;
    this.#others = entries.filter((each) => !own.includes(each));
    this.#own = new Fields(treesOf(own));
    this.#applied = new Fields(treesOf(isClientSide ? annotators : applies));
    this.isServerSide = !isClientSide;
    this.held = new Fields(treesOf(this.#others));

    this.includesDefaults = applies.length === 0 && !this.lastApplied;
    const copy = isClientSide && this.lastApplied ? [declaredFields(this.lastApplied, schema)] : [];
    const isCreated = this.includesDefaults && !KINDS_WITH_FILLED_MAPS.includes(live.kind);
    this.claimed = isCreated ? this.#own : new Fields([...treesOf(applies), ...copy]);
  }

  /** Whether the applier was the last to set a field: another's edit would have taken it away. */
  isOwn(steps: readonly string[]): boolean {
    if (this.#own.reaches(steps)) return true;
    // A Secret's `stringData` is claimed under that name and stored in `data`.
    const [first, ...rest] = steps;
    const isWritten = first === 'f:data' && this.#own.reaches(['f:stringData', ...rest]);
    return isWritten && !this.held.reaches(steps);
  }

  /** Whether an apply itself was the last to write a field. `kubectl replace` and an undo are no apply. */
  isApplied(steps: readonly string[]): boolean {
    return this.#applied.reaches(steps);
  }

  /** The other managers that hold a field. */
  holders(steps: readonly string[]): string[] {
    return this.#others
      .filter((entry) => new Fields(treesOf([entry])).reaches(steps))
      .map(({ manager = '' }) => manager);
  }
}

const treesOf = (entries: ManagedFields[]) => entries.flatMap(({ fieldsV1 }) => fieldsV1 ?? []);

export function lastAppliedOf(live: object | undefined): JsonObject | undefined {
  const text = at(live, ...ANNOTATIONS, LAST_APPLIED);
  if (typeof text !== 'string') return undefined;
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
