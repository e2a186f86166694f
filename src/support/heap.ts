import { setFlagsFromString } from 'node:v8';

/**
 * Makes V8 collect garbage more often, at some cost in speed. By default it sizes the heap by the
 * machine's memory, and lets garbage fill it.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=15');
  // Without this, V8 seldom compacts, and fragmentation makes the leader's heap half as large
  // again.
  setFlagsFromString('--optimize-for-size');
}
