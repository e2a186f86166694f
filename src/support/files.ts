import { createReadStream, readFileSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, UserError } from '../base/errors.js';
import type { TextFile } from '../manifests/documents.js';

export const MAX_MEBIBYTES = 32;
const EXTENSION = /\.(?:json|ya?ml)$/;

/** The text of a small file. `what` says in an error which one it is, such as `--token-file`. */
export function readNamed(what: string, file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    return unreadable(`${what} ${file}`)(error);
  }
}

/** The text of each file that the paths name, in kubectl's order. */
export async function* readFiles(paths: readonly string[], recursive: boolean) {
  if (paths.filter((path) => path === '-').length > 1) {
    throw new UserError('standard input can be read only once');
  }
  for (const path of paths) {
    if (/^https?:\/\//.test(path)) {
      throw new UserError('-f takes no URL; download the manifest and pipe it to -f -');
    }
    const isFolder = path !== '-' && (await stat(path).catch(unreadable(path))).isDirectory();
    for (const file of isFolder ? await filesIn(path, recursive) : [path]) {
      yield await readText(file);
    }
  }
}

const unreadable = (name: string) => (error: unknown) => {
  throw error instanceof UserError ? error : new UserError(`cannot read ${name}: ${codeOf(error)}`);
};

async function filesIn(folder: string, recursive: boolean): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(unreadable(folder));
  const files: string[] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) files.push(...(recursive ? await filesIn(path, true) : []));
    else if (EXTENSION.test(entry.name)) files.push(path);
  }
  return files;
}

async function readText(path: string): Promise<TextFile> {
  const name = path === '-' ? 'standard input' : path;
  const stream = path === '-' ? process.stdin : createReadStream(path);
  const bytes = await readBytes(name, stream).catch(unreadable(name));
  try {
    return { name, text: new TextDecoder('utf-8', { fatal: true }).decode(bytes) };
  } catch {
    throw new UserError(`${name} is not UTF-8 text; save it as UTF-8`);
  }
}

async function readBytes(name: string, stream: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > MAX_MEBIBYTES * 2 ** 20) {
      throw new UserError(`${name} is over the limit of ${MAX_MEBIBYTES} MiB; split it`);
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
