// A change of a source that the leader sees happen: it has read the source before and after.
import { isDeepStrictEqual } from 'node:util';
import { formatTime } from '../../base/duration.js';
import { versionIn } from '../../changes/identity.js';
import type { ConfigChange } from '../../changes/spec.js';
import {
  changedKeys,
  digestDependency,
  watchesEveryKey,
  type Dependency,
} from '../../sources/dependency.js';
import { covers } from '../../sources/large.js';
import { addressOf, idAt, type Source, type SourceId } from '../../sources/source.js';
import { describeWrite } from '../../stamping/history/changed-keys.js';
import type { Change } from '../../stamping/record/history.js';
import type { SourceRead, WorkloadView } from '../observed/workload.js';
import type { Entry } from './entry.js';
import type { ChangeStore } from './store.js';

/** `at` is the time to go by if `write` has none, in Unix seconds. */
export function specFor(id: string, source: Source | null | undefined, write: Change, at: number) {
  const { kind, name } = addressOf(id as SourceId, '');
  const version = write.version ?? parseInt(source?.version ?? '');
  return {
    source: `${kind}/${name}`,
    time: formatTime((write.at ?? at) * 1000),
    manager: write.by?.[0],
    resourceVersion: version ? String(version) : undefined,
    helmRelease: source?.origin?.release,
  } satisfies ConfigChange['spec'];
}

export class Sighting {
  #entry: Entry | undefined;
  /** All the keys that differ, read or not. Of a source with very many keys, only the named ones. */
  readonly #keys: string[];

  constructor(
    readonly read: SourceRead,
    private readonly store: ChangeStore,
    private readonly now: number,
  ) {
    const [old, values] = [read.before?.values, read.after?.values];
    const all = new Set([...(old?.keys() ?? []), ...(values?.keys() ?? [])]);
    this.#keys = [...all].filter((key) => old?.get(key) !== values?.get(key));
  }

  get hasOtherValues(): boolean {
    const { before, after } = this.read;
    return (
      this.#keys.length > 0 ||
      !before ||
      !after ||
      !isDeepStrictEqual(before.narrowed, after.narrowed)
    );
  }

  /** Its entry in the log, which is made when it is first asked for. */
  get entry(): Entry {
    if (this.#entry) return this.#entry;
    const { id, after } = this.read;
    const write = describeWrite({ keys: this.#keys, removed: false }, after);
    const spec = specFor(id, after, write, Math.floor(this.now / 1000));
    // A workload's record can tell of a change before the source's own watch does.
    const [newest] = this.store.of(id);
    const isKnown = after && newest?.isFound && versionIn(newest.spec) >= versionIn(spec);
    return (this.#entry = isKnown
      ? newest
      : this.store.open(addressOf(id as SourceId, '').namespace, spec));
  }

  /** Undefined if the source has been deleted. */
  get version(): number | undefined {
    return this.read.after ? parseInt(this.read.after.version) : undefined;
  }

  /** Whether the workload watches the source, whichever of its keys. */
  isUsedBy(view: WorkloadView): boolean {
    return this.#dependencyOf(view) !== undefined;
  }

  /** With the files that the workload reloads in place. */
  #dependencyOf({ workload, update, evaluation }: WorkloadView): Dependency | undefined {
    const id = idAt(addressOf(this.read.id as SourceId, ''), workload.namespace);
    const watched = update.selection.dependency(id, this.read.after);
    if (!evaluation?.facts.sources.has(id) || 'reason' in watched) return undefined;
    return { ...watched, reference: workload.references.find((each) => each.id === id) };
  }

  /**
   * Undefined unless the change bears on the workload. `keys` are the changed keys that it reads, or
   * reloads in place, where they are known.
   */
  readBy(view: WorkloadView) {
    const { workload, evaluation, assessment } = view;
    const { before, after } = this.read;
    const dependency = this.#dependencyOf(view);
    if (!evaluation || !dependency) return undefined;
    if (!covers(before, dependency) || !covers(after, dependency))
      return assessment?.differences?.has(this.read.id) ? { keys: undefined } : undefined;
    const [old, digest] = [before, after].map((each) =>
      digestDependency(evaluation.facts.key, workload.namespace, dependency, each),
    );
    const isTooLarge = watchesEveryKey(dependency) && (before?.narrowed ?? after?.narrowed);
    const keys = isTooLarge ? undefined : changedKeys(dependency, before, after);
    return old !== digest || keys?.length ? { keys } : undefined;
  }
}
