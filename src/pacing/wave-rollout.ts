import type { Workload } from '../kinds/workload.js';
import type { RolloutRecord, WaveRollout } from '../rollout/record.js';
import type { RolloutStatus } from '../rollout/status.js';

/**
 * The workload's last rollout for config, as a wave counts it. Once it has ended it stays so,
 * whatever scaling does to the status. A roll outside waves records only its time and cause.
 */
export function waveRolloutOf(
  { progress }: Workload,
  record: RolloutRecord | undefined,
  status: RolloutStatus,
): WaveRollout | undefined {
  if (record?.rollout) return { ...record.rollout, ended: record.rollout.ended ?? endOf() };
  const at = record?.rolls.at(-1);
  if (at === undefined || !record?.cause.length) return undefined;
  return { at, sources: record.cause, ended: progress.frozen ? 'idle' : endOf() };

  function endOf(): WaveRollout['ended'] {
    if (status.reason === 'NoPods') return 'idle';
    // A rollout that has reached its partition has done all that was asked of it.
    const isAtPartition = status.reason === 'Partitioned' && !progress.frozen;
    return status.phase === 'complete' || isAtPartition ? 'complete' : undefined;
  }
}

/** A canary that stays paused past its deadline halts the others too, or they would wait in silence. */
export const haltsOthers = ({ phase, deadline = Infinity }: RolloutStatus, now: number) =>
  phase === 'failed' || (phase === 'stalled' && now >= deadline);
