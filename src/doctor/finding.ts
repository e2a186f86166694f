export interface Finding {
  /** `skipped` is a check that doesn't apply, and `unknown` one that the API server refused. */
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

/** The first few of a list that may be long. */
export function some(names: readonly string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  return names.slice(0, MAX_NAMED).join(', ') + more;
}
