import { setFlagsFromString } from 'node:v8';

/** V8 sizes its heap by the machine's memory, and fills it with garbage. This trades speed for room. */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=15');
  // Otherwise it seldom compacts, and the gaps between what the leader keeps add half to the heap.
  setFlagsFromString('--optimize-for-size');
}
