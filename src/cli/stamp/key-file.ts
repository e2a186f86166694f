import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { KEY_BYTES } from '../../stamping/key.js';
import { codeOf, UserError } from '../../support/errors.js';

/** No more fits in a Secret. */
const MAX_BYTES = 2 ** 20;

/** The file's bytes as they are: a final newline is part of the key, as it is in a Secret. */
export async function readKeyFile(file: string): Promise<Buffer> {
  const bytes = await buffer(createReadStream(file, { end: MAX_BYTES })).catch((error: unknown) => {
    throw new UserError(`cannot read the key file ${file}: ${codeOf(error)}`);
  });
  if (bytes.length >= KEY_BYTES && bytes.length <= MAX_BYTES) return bytes;
  throw new UserError(`the key file ${file} must hold from ${KEY_BYTES} random bytes to 1 MiB`);
}
