import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { codeOf, UserError } from '../base/errors.js';
import type { TextFile } from '../manifests/documents.js';
import { MAX_MEBIBYTES } from './files.js';

const BUILDERS = [
  ['kubectl', 'kustomize'],
  ['kustomize', 'build'],
] as const;

/** Builds a folder with `kubectl kustomize`, or with `kustomize build` if there is no kubectl. */
export async function buildKustomization(folder: string): Promise<TextFile> {
  for (const [program, verb] of BUILDERS) {
    try {
      // An absolute path can't be mistaken for a flag or a URL.
      const { stdout } = await promisify(execFile)(program, [verb, resolve(folder)], {
        maxBuffer: MAX_MEBIBYTES * 2 ** 20,
      });
      return { name: `the output of ${program} ${verb}`, text: stdout };
    } catch (error) {
      if (codeOf(error) === 'ENOENT') continue;
      // Drop kustomize's message: it can quote a line of a Secret's file.
      const cause =
        codeOf(error) === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER'
          ? `gives over ${MAX_MEBIBYTES} MiB`
          : 'has failed; run that to see why';
      throw new UserError(`"${program} ${verb} ${folder}" ${cause}`);
    }
  }
  throw new UserError('-k needs kubectl or kustomize on the PATH');
}
