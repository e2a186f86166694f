import { setTimeout as sleep } from 'node:timers/promises';
import type { ControlPlane } from '../cluster/control-plane.js';
import { Kubelet, REAL_BACK_OFF_MS } from '../cluster/kubelet/kubelet.js';

export const TYPO = 'inof';

/** Plays the programs in examples/. Each takes a second to start, and crashes on a misspelt log level. */
export const runExamples = ({ client }: ControlPlane) =>
  Kubelet.start(client, {
    backOffMs: REAL_BACK_OFF_MS,
    start: ({ env }) => (env.LOG_LEVEL === TYPO ? 'crash' : sleep(1000, 'ready' as const)),
  });
