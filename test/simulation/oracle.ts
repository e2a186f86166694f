// What confighash promises, in terms of plain values. It shares no code with confighash, and knows
// nothing of digests or records. Each allowance marked "limit" is one that docs/reference/limits.md states.

import { isPinned, PinOracle } from './pins.js';

/** Clocks differ between replicas, and the record rounds its times. */
const SLACK_MS = 2500;
export const WINDOW = { annotation: '*/5 * * * * 2m', everyMs: 300_000, openMs: 120_000 };

/** What a workload reads, such as `secret/db:password=1`. `reads` has `secret/db` or `secret/db:key`. */
function valuesOf(reads, sources) {
  return reads.flatMap((read) => {
    const [id, key] = read.split(':');
    const data = Object.entries(sources.get(id)?.data ?? {});
    return data
      .filter(([name]) => (key ?? name) === name)
      .map(([name, value]) => `${id}:${name}=${value}`);
  });
}

const sourceIn = (value) => value.split(':')[0];

export class Oracle {
  violations = [];
  pins = new PinOracle(this.violations);
  /** By name: `{ reads, given, trial }`. `given` is the config that its pods were started with. */
  #workloads = new Map();
  #proven = new Set();

  constructor({ limit, timeoutMs }, clock) {
    Object.assign(this, { limit, timeoutMs, clock });
  }

  givenTo(name) {
    return this.#workloads.get(name).given;
  }

  created(name, reads, { sources }) {
    this.#workloads.set(name, { name, reads, given: valuesOf(reads, sources) });
  }

  deleted(name) {
    this.#workloads.delete(name);
  }

  /** Someone's own change to the template. Limit: without `seen`, confighash missed it. */
  deployed(name, seen) {
    const workload = this.#workloads.get(name);
    if (seen) workload.given = this.pins.wanted(workload, valuesOf(workload.reads, seen.sources));
    if (workload.trial)
      workload.trial.values = workload.trial.values.filter((each) => workload.given.includes(each));
  }

  /** Any write that confighash saw. Returns whether it went back to earlier pins. */
  repinned(name, { seen, ...write }) {
    const workload = this.#workloads.get(name);
    if (!seen || !write.snapshots.some(Boolean)) return false;
    return this.pins.written(workload, valuesOf(workload.reads, seen.sources), write);
  }

  scaledToZero(name) {
    this.#workloads.get(name).trial = undefined;
  }

  ended(name, how) {
    const workload = this.#workloads.get(name);
    if (how === 'failed' && workload.trial) workload.trial.deadline = 0;
    if (how !== 'complete') return;
    workload.trial = undefined;
    workload.healthy = [...(workload.healthy ?? []), workload.snapshot];
    for (const value of workload.given) this.#proven.add(value);
  }

  released(name) {
    this.#workloads.get(name).isReleased = true;
  }

  /** A change to the stamp alone. `isIdle`: the workload has no pods, or is paused. */
  rolled(name, { seen, byEdit, isIdle, annotations }) {
    const workload = this.#workloads.get(name);
    const expect = (holds, problem) => holds || this.violations.push(`${name}: ${problem}`);
    const values = this.pins.wanted(workload, valuesOf(workload.reads, seen.sources));
    const change = values.filter((value) => !workload.given.includes(value));
    const pacing = { ...seen.namespaceAnnotations, ...annotations };
    const sinceOpen = (this.clock.now + SLACK_MS) % WINDOW.everyMs;
    expect(change.length > 0, 'a needless roll');
    expect(!byEdit, 'a roll for a write that was no apply');
    expect(pacing['confighash.dev/hold'] !== 'true', 'a roll during a hold');
    expect(
      !pacing['confighash.dev/window'] || sinceOpen < WINDOW.openMs + 4 * SLACK_MS,
      'a roll outside its window',
    );
    expect(
      workload.reads.every(
        (read) => seen.sources.has(sourceIn(read)) || (workload.refused && isPinned(read)),
      ),
      'a roll while a source is missing',
    );

    if (this.limit > 0 && !isIdle) {
      const others = [...this.#workloads.values()].filter(
        (each) => each !== workload && each.trial,
      );
      expect(
        others.filter((each) => this.#isRunning(each)).length < this.limit,
        'more rollouts than the limit',
      );
      for (const value of change.filter((each) => !this.#proven.has(each))) {
        const canary = others.find(
          (each) =>
            each.trial.values.includes(value) &&
            !this.#mayPass(workload, each, value, change, seen),
        );
        expect(!canary, `a second canary for ${value}, beside ${canary?.name}`);
      }
    }
    const kept = workload.trial?.values.filter((value) => values.includes(value)) ?? [];
    const deadline = this.clock.now + this.timeoutMs - SLACK_MS;
    Object.assign(workload, {
      given: values,
      isReleased: false,
      trial: isIdle ? undefined : { values: [...kept, ...change], deadline },
    });
  }

  /** Every workload whose pods lack the present config. */
  stale(sources) {
    return [...this.#workloads.values()]
      .filter(({ reads, given }) =>
        valuesOf(reads, sources).some((value) => !given.includes(value)),
      )
      .map(({ name }) => name);
  }

  #isRunning({ trial }) {
    return trial.deadline > this.clock.now;
  }

  /** Whether a workload may roll with a value that the canary has not proven. */
  #mayPass(workload, canary, value, change, { sources }) {
    const newer = valuesOf(canary.reads, sources).filter((each) => !canary.given.includes(each));
    // Limit: when the source has changed again, a leader may not know which of its keys have.
    const isInDoubt = newer.some((each) => sourceIn(each) === sourceIn(value));
    if (this.#isRunning(canary)) return isInDoubt && workload.trial !== undefined;
    const bringsFix = newer.some((each) =>
      change.some((other) => sourceIn(other) === sourceIn(each)),
    );
    return workload.isReleased || bringsFix || isInDoubt;
  }
}
