import { Option, type Command } from 'commander';
import { UserError } from '../base/errors.js';
import { isNamespaceName, isObjectName } from '../base/names.js';
import { parseDocuments, type Document } from '../manifests/documents.js';
import { manifestsOf, type Manifest } from '../manifests/objects.js';
import { readFiles } from '../support/files.js';
import { keepHeapSmall } from '../support/heap.js';

/** Parsing a YAML document takes some hundred times its size in memory. */
const LARGE_FILE = 256 * 1024;

export interface FileOptions {
  filename: string[];
  recursive?: boolean;
}

/** kubectl's flags for naming manifests. */
export function addFileOptions(command: Command, { required = true } = {}): Command {
  const filename = new Option(
    '-f, --filename <path>',
    'a YAML or JSON file, a folder, or - for standard input; repeatable',
  )
    .argParser((path: string, earlier: string[] | undefined) => [...(earlier ?? []), path])
    .makeOptionMandatory(required);
  return command
    .addOption(filename)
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

/** Where a manifest's object goes. `flag` is `-n`, which must agree with the manifest. */
export function addressIn(
  { object, origin }: Manifest,
  fallback: string,
  flag: string | undefined,
) {
  const [namespace, name] = [object.metadata.namespace || fallback, object.metadata.name ?? ''];
  if (!isObjectName(name) || !isNamespaceName(namespace))
    throw new UserError(`${origin}: its name or namespace is not valid`);
  if (flag !== undefined && flag !== namespace)
    throw new UserError(`${origin}: its namespace is ${namespace}, but -n says ${flag}`);
  return { namespace, name };
}
