import type { Command } from 'commander';
import { addFleetOptions, type FleetOptions } from './fleet/options.js';

export function registerDoctor(program: Command): void {
  const command = addFleetOptions(program.command('doctor'))
    .description('check an installation, and say how to fix what is wrong')
    .action(async (options: FleetOptions) => (await import('./doctor/run.js')).doctor(options));
  for (const option of command.options.filter(({ long }) => long === '--namespace')) {
    option.description = 'try the webhook and look at workloads only here (default: everywhere)';
  }
}
