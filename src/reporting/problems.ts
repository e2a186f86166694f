import { PINS } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import { resolvePolicy } from '../policy/resolve.js';
import type { WorkloadUpdate } from '../stamping/update.js';

/** What is wrong with a stored workload's annotations, or with those that it takes from its namespace. */
export function problemsOf(update: WorkloadUpdate, namespace: Strings = {}): string[] {
  const { incoming, settings, pins } = update;
  const problems = [...update.warnings, ...resolvePolicy(incoming, namespace, settings).warnings];
  if (!pins && PINS in incoming.templateAnnotations)
    problems.push(
      'its pins are void, since it was deployed while the webhook was down; its pods read the live config until its next roll',
    );
  return [...new Set(problems)];
}
