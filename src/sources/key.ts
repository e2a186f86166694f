import { createHmac, createSecretKey, type KeyObject } from 'node:crypto';
import objectHash from 'object-hash';

export const KEY_BYTES = 32;

/** The HMAC key. Its bytes are private to the class, so logging one shows only its id. */
export class HashKey {
  /** Tells keys apart without revealing them. */
  readonly id: string;
  readonly #secret: KeyObject;

  constructor(bytes: Uint8Array) {
    if (bytes.length < KEY_BYTES) {
      throw new RangeError(`the key has ${bytes.length} bytes and needs at least ${KEY_BYTES}`);
    }
    this.#secret = createSecretKey(bytes);
    this.id = this.digest('key-id', []).slice(0, 12);
  }

  /**
   * HMAC-SHA-256, in hex, of a purpose, a list of strings and then any bytes. object-hash frames the
   * list and each string by length, so the bytes need no frame. The list is flat and fresh because
   * object-hash treats Buffers and repeated references ambiguously.
   */
  digest(purpose: string, fields: readonly string[], bytes?: Uint8Array): string {
    // One call into OpenSSL for the whole frame costs far less than two for each string.
    let framed = '';
    const sink = { update: (text: string) => (framed += text) };
    objectHash.writeToStream([`confighash/v1/${purpose}`, ...fields], { respectType: false }, sink);
    const hmac = createHmac('sha256', this.#secret).update(framed);
    if (bytes) hmac.update(bytes);
    return hmac.digest('hex');
  }
}
