import { PINS } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import { readPacing } from '../pacing/annotations.js';
import { readPinWishes } from '../pinning/annotations.js';
import type { WorkloadUpdate } from '../stamping/update.js';

/** What is wrong with a stored workload's annotations, or with those that it takes from its namespace. */
export function problemsOf(update: WorkloadUpdate, namespace: Strings = {}): string[] {
  const { incoming, settings, pins } = update;
  const problems = [...update.warnings];
  const warn = (message: string) => problems.push(message);
  readPacing(incoming, namespace, settings, warn);
  readPinWishes(incoming.annotations, namespace, settings, warn);
  if (!pins && PINS in incoming.templateAnnotations)
    warn(
      'its pins are void, since it was deployed while the webhook was down; its pods read the live config until its next roll',
    );
  return [...new Set(problems)];
}
