import { UserError } from '../base/errors.js';
import { kindNamed, parseTarget } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import { openInspector } from './connect.js';
import type { ClusterOptions } from './options.js';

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

/** Loads the server's custom kinds if an argument may name one. If that fails, parsing reports it as unknown. */
export async function learnKinds(
  args: string[],
  options: ClusterOptions & { confighashNamespace?: string },
): Promise<void> {
  const types = args
    .filter((arg, index) => index === 0 || arg.includes('/'))
    .map((arg) => arg.split('/')[0] ?? '');
  if (!types.every((type) => kindNamed(type))) await openInspector(options).catch(() => undefined);
}
