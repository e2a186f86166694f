import { setFlagsFromString } from 'node:v8';

/**
 * V8 sizes its heap for throughput and by the machine's memory, so a small, steady server ends up
 * holding mostly garbage. These flags, unlike the heap's limits, still take effect after start-up.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=30');
}
