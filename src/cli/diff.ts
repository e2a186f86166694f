import type { Command } from 'commander';
import { addFileOptions, type FileOptions } from './manifests/options.js';
import { addClusterOptions, listOf, outputOption, type ClusterOptions } from './options.js';

export interface DiffFlags extends FileOptions, ClusterOptions {
  fieldManager: string;
  ignoreManager?: string[];
  trustHash?: boolean;
  output: 'table' | 'json';
}

export function registerDiff(program: Command): void {
  addClusterOptions(addFileOptions(program.command('diff')))
    .description('compare manifests with the cluster, reading only; exits 1 if any differ')
    .option('--field-manager <name>', 'the manager that applies the manifests', 'kubectl')
    .option(
      '--ignore-manager <names>',
      "forgive these managers' changes while the manifest is unchanged; repeatable",
      (text: string, earlier: string[] | undefined) => [
        ...(earlier ?? []),
        ...listOf(String)(text),
      ],
    )
    .option('--trust-hash', 'take an object with an equal manifest hash as synced')
    .addOption(outputOption())
    .action(async (flags: DiffFlags) => (await import('./diff/run.js')).diff(flags));
}
