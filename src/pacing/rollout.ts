import type { Progress } from '../kinds/progress.js';

/** The rollout that a roll in a wave began. It is on record, so that every leader knows of it. */
export interface Rollout {
  /** When it began or was last restarted, in Unix seconds. */
  at: number;
  /** The sources whose change it tries out. */
  sources: string[];
  /** `idle`: it had no pods to replace, so it proves nothing and halts nothing. */
  ended?: 'complete' | 'idle';
}

/** The rollout as it stands now. One that has ended stays so, whatever scaling does to the status. */
export function withProgress(rollout: Rollout, progress: Progress): Rollout {
  const isComplete = progress.state === 'complete' || (progress.completedAt ?? 0) >= rollout.at;
  const ended = progress.state === 'empty' ? 'idle' : isComplete ? 'complete' : undefined;
  return { ...rollout, ended: rollout.ended ?? ended };
}

/** `at` is rounded up and Kubernetes rounds its times down, hence the second of slack. */
export const hasFailed = (
  { at }: Rollout,
  { failedAt = 0 }: Progress,
  timeoutMs: number,
  now: number,
) => failedAt >= at - 1 || now >= at * 1000 + timeoutMs;
