import type { Command } from 'commander';
import { addFleetOptions, type FleetOptions } from './fleet/options.js';

export function registerRelease(program: Command): void {
  addFleetOptions(program.command('release'))
    .description('let rolls go on that a failed rollout has halted')
    .argument('[kind/name...]', 'workloads, or sources whose consumers to release (default: all)')
    .option('-A, --all-namespaces', 'look in every namespace')
    .action(async (targets: string[], options: FleetOptions) =>
      (await import('./fleet/release.js')).release(targets, options),
    );
}
