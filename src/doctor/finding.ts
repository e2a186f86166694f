import type { NamespacedName } from '../base/objects.js';
import { listSome } from '../reporting/lists.js';
import type { WorkloadUpdate } from '../stamping/update.js';

export interface Finding {
  /** `skipped`: the check doesn't apply. `unknown`: the API server denied a request that it needs. */
  status: 'ok' | 'warning' | 'failed' | 'skipped' | 'unknown';
  message: string;
  fix?: string;
}

export const ok = (message: string): Finding => ({ status: 'ok', message });
export const skipped = (message: string): Finding => ({ status: 'skipped', message });

const problem =
  (status: Finding['status']) =>
  (message: string, fix: string): Finding => ({ status, message, fix });

export const warning = problem('warning');
export const failed = problem('failed');
export const unknown = problem('unknown');

/** A finding names more than other messages do, such as `a, b, c, d, e and 3 more`. */
export const listNames = (names: readonly string[]) => listSome(names, 5);

/** Such as `deployment shop/web`. */
export const describeObject = ({ kind, namespace, name }: NamespacedName & { kind: string }) =>
  `${kind.toLowerCase()} ${namespace}/${name}`;

export const describeWorkloads = (updates: WorkloadUpdate[]) =>
  listNames(updates.map(({ incoming }) => describeObject(incoming)));
