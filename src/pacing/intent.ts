/**
 * What an empty patch asks of the webhook when rollouts go in waves. It travels as the patch's
 * field manager, which the webhook is told and which leaves no trace on the object.
 */
export type Signal =
  | { type: 'go' }
  | { type: 'wait' }
  | { type: 'release' }
  /** `by` is the workload whose rollout failed. */
  | { type: 'halt'; by: string };

export const FIELD_MANAGER = 'confighash';
const MAX_FIELD_MANAGER_LENGTH = 128;

export function signalToFieldManager(signal: Signal): string {
  if (signal.type === 'go') return FIELD_MANAGER;
  const detail = signal.type === 'halt' ? `:${signal.by}` : '';
  return `${FIELD_MANAGER}:${signal.type}${detail}`.slice(0, MAX_FIELD_MANAGER_LENGTH);
}

/** Anyone else's write waits for its turn. */
export function signalFromFieldManager(fieldManager: string | undefined): Signal {
  if (fieldManager === FIELD_MANAGER) return { type: 'go' };
  if (fieldManager === `${FIELD_MANAGER}:release`) return { type: 'release' };
  const by = /^confighash:halt:([!-~]{1,128})$/.exec(fieldManager ?? '')?.[1];
  return by === undefined ? { type: 'wait' } : { type: 'halt', by };
}
