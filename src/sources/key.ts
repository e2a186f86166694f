import { createHmac, createSecretKey, type KeyObject } from 'node:crypto';
import objectHash from 'object-hash';

export const KEY_BYTES = 32;

/** The HMAC key. The bytes are in a private field, so logging a key shows only its id. */
export class HashKey {
  /** Identifies the key without revealing it. */
  readonly id: string;
  readonly #secret: KeyObject;

  /** `createdAt` is that of its Secret, in Unix seconds. */
  constructor(
    bytes: Uint8Array,
    readonly createdAt = 0,
  ) {
    if (bytes.length < KEY_BYTES) {
      throw new RangeError(`the key has ${bytes.length} bytes and needs at least ${KEY_BYTES}`);
    }
    this.#secret = createSecretKey(bytes);
    this.id = this.digest('key-id', []).slice(0, 12);
  }

  /**
   * The hex HMAC-SHA-256 of a purpose, a list of strings and optional bytes. object-hash prefixes
   * the list and each string with its length, so the trailing bytes are unambiguous. The list is
   * flat and newly built because object-hash encodes Buffers and repeated references ambiguously.
   */
  digest(purpose: string, fields: readonly string[], bytes?: Uint8Array): string {
    // Collect the text first: one call into OpenSSL costs far less than two for each string.
    let framed = '';
    const sink = { update: (text: string) => (framed += text) };
    objectHash.writeToStream([`confighash/v1/${purpose}`, ...fields], { respectType: false }, sink);
    const hmac = createHmac('sha256', this.#secret).update(framed);
    if (bytes) hmac.update(bytes);
    return hmac.digest('hex');
  }
}
