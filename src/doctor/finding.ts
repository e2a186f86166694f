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

const MAX_NAMED = 5;

/** Joins the first few names, such as `a, b, c, d, e and 3 more`. */
export function listSome(names: readonly string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  return names.slice(0, MAX_NAMED).join(', ') + more;
}
