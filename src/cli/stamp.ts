import type { Command } from 'commander';
import { addFileOptions, type FileOptions } from './manifests/options.js';
import { namespaceName } from './options.js';

export interface StampFlags extends FileOptions {
  configHash?: boolean;
  keyFile?: string;
  namespace?: string;
}

export function registerStamp(program: Command): void {
  addFileOptions(program.command('stamp'))
    .description('print manifests with a hash of each added; needs no cluster')
    .option('--config-hash', 'also stamp pod templates from the config in the same input')
    .option('--key-file <file>', 'the key for --config-hash, which Secrets need')
    .option(
      '-n, --namespace <name>',
      'for --config-hash, the namespace of objects that name none (default: "default")',
      namespaceName,
    )
    .action(async (flags: StampFlags) => (await import('./stamp/run.js')).stamp(flags));
}
