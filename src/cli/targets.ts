import { UserError } from '../base/errors.js';
import { kindNamed, parseTarget } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';

/** Arguments as kubectl takes them: `deploy/web secret/db`, or `deploy web api`. */
export function parseTargets(args: string[]) {
  const [first = '', ...names] = args;
  const isKindAlone = kindNamed(first) !== undefined && names.length > 0;
  return [...new Set(isKindAlone ? names.map((name) => `${first}/${name}`) : args)].map(
    parseTarget,
  );
}

export function workloadsAmong(args: string[], namespace: string) {
  return parseTargets(args).map(({ kind, name }) => {
    if (isWorkloadKind(kind)) return { kind, namespace, name };
    throw new UserError(
      `${kind}/${name} is not a workload; try deploy/NAME, or "confighash why ${kind}/${name}"`,
    );
  });
}
