import type { Command } from 'commander';
import { addFleetOptions, type FleetOptions } from './fleet/options.js';

export function registerStatus(program: Command): void {
  addFleetOptions(program.command('status'))
    .description('list workloads as current, waiting, missing a source or left out')
    .option('-A, --all-namespaces', 'look in every namespace')
    .action(async (options: FleetOptions) => (await import('./fleet/status.js')).status(options));
}
