import { PINS } from '../base/names.js';
import type { Inherited } from '../policy/config-policy.js';
import { certainWarnings, resolvePolicy } from '../policy/resolve.js';
import type { WorkloadUpdate } from '../stamping/update.js';

/**
 * What is wrong with a stored workload's annotations, or with what it takes from its namespace. If the
 * caller could not read that or the server's flags, only what is wrong whatever those are.
 */
export function problemsOf(update: WorkloadUpdate, inherited: Inherited | 'unknown'): string[] {
  const { incoming, settings, pins } = update;
  const warnings =
    inherited === 'unknown'
      ? certainWarnings(incoming, settings)
      : resolvePolicy(incoming, inherited, settings).warnings;
  const problems = [...update.warnings, ...warnings];
  if (!pins && PINS in incoming.templateAnnotations)
    problems.push(
      'its pins are void, since it was deployed while the webhook was down; its pods read the live config until its next roll',
    );
  return [...new Set(problems)];
}
