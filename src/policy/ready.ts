// What the `Ready` condition of a policy says. A schema can't check any of this.
import { ENABLED } from '../base/names.js';
import { allowsPinning, type Settings } from '../base/settings.js';
import { MAX_POLICIES, type ConfigPolicy, type Problem } from './config-policy.js';

export const TOO_MANY: Problem = {
  reason: 'TooManyPolicies',
  message: `it has no effect, since only the first ${MAX_POLICIES} policies by name count`,
};

export const NOT_ENABLED: Problem = {
  reason: 'NamespaceNotEnabled',
  message: `it has no effect, since confighash does not serve its namespace; is that labelled ${ENABLED}=true?`,
};

/** What is wrong with a policy's own fields, on a server with these settings. */
export function problemsIn({ spec, problems }: ConfigPolicy, settings: Settings): Problem[] {
  const needsPinning = spec.pin === true || spec.onFailure === 'rollback';
  if (!needsPinning || allowsPinning(settings)) return problems;
  const message =
    'spec.pin and spec.onFailure have no effect, since the server runs without --pinning';
  return [...problems, { reason: 'PinningOff', message }];
}

/** The first problem gives the reason, and the message names them all. */
export const readyCondition = (problems: Problem[]) => ({
  type: 'Ready',
  status: problems.length > 0 ? 'False' : 'True',
  reason: problems[0]?.reason ?? 'Accepted',
  message:
    problems
      .map(({ message }) => message)
      .join('; ')
      .slice(0, 1000) || 'every field can be used',
});
