import type { Command } from 'commander';

export interface FileOptions {
  filename: string[];
  recursive?: boolean;
}

/** kubectl's flags for naming manifests. */
export function addFileOptions(command: Command): Command {
  return command
    .requiredOption(
      '-f, --filename <path>',
      'a YAML or JSON file, a folder, or - for standard input; repeatable',
      (path: string, earlier: string[] | undefined) => [...(earlier ?? []), path],
    )
    .option('-R, --recursive', 'also read the folders inside folders');
}
