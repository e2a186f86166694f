// Matches the rolls that confighash would have made of one workload with the restarts that it really
// had. A restart makes a roll if it was stored after the roll's change. A roll that nothing makes
// within a minute is missed, and a restart by Reloader or Wave that makes no roll is needless.
import type { Comparison } from '../../changes/spec.js';

export const MISSED_AFTER_MS = 60_000;
/** Reloader can restart a workload before this leader has read the source that it did that for. */
const READ_WITHIN_MS = 3000;

/** A change of one of the workload's sources. `version` is a resourceVersion, here and below. */
export interface Cause<E> {
  entry: E;
  version: number;
  at: number;
}

/** A new pod template. `peer`: only the marks of Reloader or Wave have changed. */
export interface Restart {
  kind: 'peer' | 'restart' | 'deploy';
  by: string;
  version: number;
  at: number;
}

/** What is to be added to an entry. Without one, a restart has followed no change. */
export interface Verdict<E> {
  entry: E | undefined;
  counts: Partial<Comparison>;
  restart?: Restart;
}

interface Unjudged<E> extends Restart {
  entry?: E;
  isCounted?: boolean;
  isNeeded?: boolean;
}

export class Ledger<E> {
  /** The last change of any of its sources, and the last that it reads and has not been given. */
  #recent: Cause<E> | undefined;
  owed: Cause<E> | undefined;
  #rolls: Cause<E>[] = [];
  #restarts: Unjudged<E>[] = [];
  /** The change that its pods still lack, since the roll was missed. */
  #missed: E | undefined;
  #verdicts: Verdict<E>[] = [];

  changed(cause: Cause<E>, isRead: boolean): void {
    this.#recent = cause;
    if (isRead) this.owed = cause;
  }

  restarted(restart: Restart): void {
    this.#restarts.push(restart);
    if (restart.kind !== 'peer' && restart.version > (this.owed?.version ?? Infinity))
      this.owed = undefined;
  }

  /** A workload without pods misses nothing. */
  wouldRoll(now: number, hasPods: boolean): void {
    if (!this.owed) return;
    this.#verdicts.push({ entry: this.owed.entry, counts: { wouldRoll: 1 } });
    this.#rolls.push({ ...this.owed, at: hasPods ? now : -Infinity });
    this.owed = undefined;
  }

  /** `mayRoll`: confighash has yet to make a roll for it, which the last restart may have made already. */
  judge(now: number, mayRoll: boolean): Verdict<E>[] {
    this.#rolls = this.#rolls.filter((roll) => !this.#judgeRoll(roll, now));
    const last = this.#restarts.at(-1);
    this.#restarts = this.#restarts.filter(
      (each) => !this.#judgeRestart(each, now, mayRoll && each === last),
    );
    if (this.#recent && now >= this.#recent.at + MISSED_AFTER_MS) this.#recent = undefined;
    return this.#verdicts.splice(0);
  }

  /** When time alone may change a verdict. Infinity if it can't. */
  get dueAt(): number {
    const waiting = [...this.#rolls, this.#recent ?? []]
      .flat()
      .map(({ at }) => at + MISSED_AFTER_MS);
    const unread = this.#restarts.flatMap(({ at, isCounted }) =>
      isCounted ? [] : at + READ_WITHIN_MS,
    );
    return Math.min(...waiting, ...unread);
  }

  get isEmpty(): boolean {
    return this.dueAt === Infinity && this.#restarts.length === 0 && !this.owed && !this.#missed;
  }

  #judgeRoll({ entry, version, at }: Cause<E>, now: number): boolean {
    const restart = this.#restarts.find((each) => each.version > version);
    if (restart) {
      restart.isNeeded = true;
      restart.entry ??= entry;
    } else if (at > -Infinity && now >= at + MISSED_AFTER_MS) {
      this.#verdicts.push({ entry, counts: { missed: 1 } });
      this.#missed = entry;
    }
    return restart !== undefined || now >= at + MISSED_AFTER_MS;
  }

  #judgeRestart(restart: Unjudged<E>, now: number, mayBeNeeded: boolean): boolean {
    if (!restart.isNeeded && now < restart.at + READ_WITHIN_MS) return false;
    // It comes late, but it does bring the pods what they lack.
    const isNeeded = (restart.isNeeded ||= this.#missed !== undefined);
    const entry = (restart.entry ??= this.#recent?.entry ?? this.#missed);
    this.#missed = undefined;
    const isForConfig = restart.kind === 'peer' || (restart.kind === 'restart' && isNeeded);
    const isJudged = isNeeded || !mayBeNeeded || restart.kind !== 'peer';
    const counts = {
      restartedByOthers: Number(isForConfig && !restart.isCounted),
      needless: Number(isForConfig && isJudged && !isNeeded),
    };
    restart.isCounted = true;
    if (counts.restartedByOthers + counts.needless > 0)
      this.#verdicts.push({ entry, counts, restart });
    return isJudged;
  }
}
