import { RECORD } from '../base/names.js';
import { refusedIds } from '../pinning/refusal.js';
import type { Course } from './course.js';
import type { Decision } from './decision.js';
import type { CurrentConfig } from './config.js';
import type { WorkloadUpdate } from './update.js';

/** The warnings for whoever sent a write. */
export function advice(
  update: WorkloadUpdate,
  current: CurrentConfig,
  { target, refusal }: Course,
  { outcome, stamps }: Pick<Decision, 'outcome' | 'stamps'>,
): string[] {
  const { stored, incoming } = update;
  const warnings = current.missing.map(
    (id) => `${id} or a key that it needs is missing; new pods cannot start`,
  );
  if (
    incoming.onDelete &&
    !incoming.isEvicted &&
    current.watched.length > 0 &&
    outcome !== 'kept'
  ) {
    warnings.push('the update strategy is OnDelete: pods keep their config until you delete them');
  }
  if (incoming.updatesInPlace && current.watched.length > 0 && outcome !== 'kept')
    warnings.push(
      'it updates pods in place, so a new stamp restarts no container; use the ReCreate policy',
    );
  if (target) {
    if (refusal)
      warnings.push(
        `the present content of ${refusedIds(refusal).join(', ')} is refused until it changes, or you run confighash release`,
      );
    if (!Object.values(stamps).includes(target.stamp))
      warnings.push('a source that is not pinned has changed since, so all pods restart');
    return warnings;
  }
  // `rollout undo` sends an older stamp, or a record and no stamp. `replace` sends neither.
  const [had] = Object.values(update.stampsOn(stored));
  const [sent] = Object.values(update.stampsOn(incoming));
  const isOld = sent === undefined ? RECORD in incoming.annotations : sent !== current.config;
  if (had !== undefined && sent !== had && sent !== Object.values(stamps)[0] && isOld) {
    warnings.push(
      'an old stamp was sent, but config is not rolled back; restore the config itself',
    );
  }
  return warnings;
}
