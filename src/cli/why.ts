import type { Command } from 'commander';
import { addFleetOptions, type FleetOptions } from './fleet/options.js';

export function registerWhy(program: Command): void {
  addFleetOptions(program.command('why'))
    .description("show a workload's sources, what is ignored, and the cause of its last roll")
    .argument('<kind/name>', 'a workload, such as deploy/web')
    .argument('[name]', 'its name, if the kind stands alone')
    .action(async (kind: string, name: string | undefined, options: FleetOptions) =>
      (await import('./fleet/why.js')).why(name === undefined ? kind : `${kind}/${name}`, options),
    );
}
