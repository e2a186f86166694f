import { formatTime } from '../base/duration.js';
import { HOLD, IGNORE_SOURCES, MIN_INTERVAL, WINDOW } from '../base/names.js';
import { PAUSE_PERIOD } from '../compat/reloader.js';
import { nameOf } from '../kinds/names.js';
import type { Workload } from '../kinds/workload.js';
import type { Waiting } from '../pacing/deferral.js';
import { ELSEWHERE } from '../pacing/waves.js';
import { refusedIds } from '../pinning/refusal.js';
import type { Decision } from '../stamping/decision.js';

/** Why a roll waits, in the words that commands, warnings and Events all use. */
export function describeWaiting({ reason, until, by, detail, from, after }: Waiting): string {
  const time = formatTime((until ?? 0) * 1000);
  if (detail === 'pause-period') return `${PAUSE_PERIOD} ends at ${time}`;
  if (detail === 'unstable')
    return `its provider reports new versions at every refresh; it rolls once they are quiet, or list the class in ${IGNORE_SOURCES}`;
  if (detail === 'unreadable')
    return `${HOLD} on ${from ?? 'it'} is neither "true" nor "false", so it holds; correct or remove it`;
  return {
    missing: 'a source is missing, so new pods could not start',
    hold: from ? `${from} holds it` : `${HOLD} is set`,
    window: `${from ? `the window of ${from}` : WINDOW} opens at ${time}`,
    'min-interval': `${from ? `the minInterval of ${from}` : MIN_INTERVAL} ends at ${time}`,
    policy:
      "confighash cannot list the policies, and one of them may forbid it; it keeps trying, and confighash's log has the cause",
    flap: `it has rolled too often; the next roll is due at ${time}`,
    queue: after
      ? `${after} has a lower order, and has yet to prove the change`
      : 'it is queued behind other rollouts',
    halted: `the rollout of ${describeCulprit(by)} failed; fix the config or run confighash release`,
  }[reason];
}

/** The reason is a person's text, so it is quoted. */
export const describeUrgency = (reason: string) =>
  `confighash roll let it through, for the reason ${JSON.stringify(reason)}`;

/** The workload whose failure halts another. One of another team goes unnamed. */
export const describeCulprit = (by = 'another workload') =>
  by.startsWith(ELSEWHERE) ? 'a workload in another namespace' : by;

/** What stays out of a workload, and how to go on. */
export function describeRefusal(
  workload: Workload,
  refusal: NonNullable<Decision['refused']>,
): string {
  const how = refusal.failed ? 'its rollout failed' : 'it was taken back';
  const lost = refusal.isLost ? ', and its snapshot is gone' : '';
  return `${refusedIds(refusal).join(', ')} is refused, since ${how} at ${formatTime(refusal.at * 1000)}${lost}; change it, or run confighash release ${nameOf(workload)}`;
}
