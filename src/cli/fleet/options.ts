import type { Command } from 'commander';
import { addClusterOptions, namespaceName, outputOption, type ClusterOptions } from '../options.js';

export interface FleetOptions extends ClusterOptions {
  confighashNamespace?: string;
  allNamespaces?: boolean;
  output: 'table' | 'json';
}

/** The flags that status, why, plan and release share. */
export function addFleetOptions(command: Command): Command {
  return addClusterOptions(command)
    .option(
      '--confighash-namespace <name>',
      'where confighash runs (default: found from its webhook)',
      namespaceName,
    )
    .addOption(outputOption());
}
