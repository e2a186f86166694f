import type { Command } from 'commander';
import { addFleetOptions, type FleetOptions } from './fleet/options.js';
import { addFileOptions } from './manifests/options.js';

export interface PlanOptions extends FleetOptions {
  filename: string[];
  recursive?: boolean;
  fieldManager: string;
}

export function registerPlan(program: Command): void {
  addFleetOptions(addFileOptions(program.command('plan')))
    .description('show which workloads would roll if these ConfigMaps and Secrets were applied')
    .option('--field-manager <name>', 'who would apply them; its keys that they omit go', 'kubectl')
    .action(async (options: PlanOptions) => (await import('./fleet/plan.js')).plan(options));
}
