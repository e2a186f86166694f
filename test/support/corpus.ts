import { resolve } from 'node:path';

/** Other projects' manifests. They are not part of this repository. */
export const CORPUS = resolve(process.env.CONFIGHASH_TEST_CORPUS ?? '../shared/corpus');
