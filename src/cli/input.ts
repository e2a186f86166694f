import type { Command } from 'commander';
import { parseDocuments, type Document } from '../manifests/documents.js';
import { manifestsOf } from '../manifests/objects.js';
import { readFiles } from '../support/files.js';
import { keepHeapSmall } from '../support/heap.js';

/** Parsing a YAML document takes some hundred times its size in memory. */
const LARGE_FILE = 256 * 1024;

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

/** The documents of each file that the flags name. */
export async function readDocuments({ filename, recursive = false }: FileOptions) {
  const files: Document[][] = [];
  for await (const file of readFiles(filename, recursive)) {
    if (file.text.length > LARGE_FILE) keepHeapSmall();
    files.push(parseDocuments(file));
  }
  return files;
}

/** Every object in the files, folders and standard input (`-`), with Lists flattened. */
export const readManifests = async (options: FileOptions) =>
  manifestsOf((await readDocuments(options)).flat());
