// What pinning promises, in terms of plain values. Only configmap/app is ever pinned.
import { isDeepStrictEqual } from 'node:util';

export const isPinned = (value) => value.startsWith('configmap/');

export class PinOracle {
  /** What the source held when each snapshot was first named. */
  #contents = new Map();

  constructor(readonly violations) {}

  made({ name, data }) {
    const values = Object.entries(data).map(([key, value]) => `configmap/app:${key}=${value}`);
    if (!isDeepStrictEqual(values.sort(), this.#contents.get(name)?.toSorted()))
      this.violations.push(`${name} holds other content than was pinned`);
  }

  /** What a workload is to run: the live values, unless it refuses those of the ConfigMap. */
  wanted({ refused, given }, live) {
    return refused
      ? [...live.filter((value) => !isPinned(value)), ...given.filter(isPinned)]
      : live;
  }

  /** Takes in a write. Returns whether it took the workload back to an earlier revision. */
  written(workload, live, { intent, isNew, snapshots: [old, snapshot], isRefusing }) {
    const expect = (holds, problem) =>
      holds || this.violations.push(`${workload.name}: ${problem}`);
    const present = live.filter(isPinned);
    if (snapshot && !this.#contents.has(snapshot)) this.#contents.set(snapshot, present);
    const pinned = this.#contents.get(snapshot) ?? present;
    const isLive = isDeepStrictEqual(pinned, present);
    const isAsked = ['undo', 'rollback'].includes(intent.type);
    const isReturn = isAsked && isNew && (snapshot !== old || !isLive);

    if (isReturn && intent.type === 'rollback') {
      expect(
        workload.healthy?.includes(snapshot),
        'a rollback to config that it never ran healthily',
      );
      if (intent.config) expect(workload.mayRollBack, 'a rollback that follows no roll');
    }
    if (isReturn) {
      const given = [...live.filter((value) => !isPinned(value)), ...pinned];
      const values = workload.trial?.values.filter(
        (value) => given.includes(value) && (isLive || !isPinned(value)),
      );
      const trial = values?.length ? { ...workload.trial, values } : undefined;
      Object.assign(workload, { given, trial, mayRollBack: false });
      if (!intent.config) expect(isRefusing === !isLive, 'config was taken back, and not refused');
    } else if (isNew) {
      expect(isLive || (isRefusing && snapshot === old), 'new pods are pinned to old config');
      workload.mayRollBack = true;
    }
    workload.snapshot = snapshot;

    const { refused } = workload;
    if (isRefusing && isAsked && (isReturn || !isLive)) workload.refused = present;
    else if (isRefusing) expect(refused, 'a refusal that nobody asked for');
    else if (refused) {
      const mayEnd = isReturn || intent.type === 'release' || !isDeepStrictEqual(refused, present);
      expect(mayEnd, 'refused config came back');
      workload.refused = undefined;
    }
    return isReturn;
  }
}
