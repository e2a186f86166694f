import { HttpError } from './admission-review.js';

const MIB = 1024 * 1024;

/** A review holds two objects of up to 3 MB, and Go can escape one character into six. */
export const MAX_BODY_BYTES = 20 * MIB;
export const MAX_DEPTH = 100;
const MAX_CONTAINERS = 400_000;
const MAX_VALUES = 1_500_000;

const LARGE_BODY_BYTES = MIB / 4;
const IN_FLIGHT_BYTES = { large: 24 * MIB, any: 32 * MIB };
/** Added to each request's size, so that the number of tiny requests is limited too. */
const OVERHEAD_BYTES = 32 * 1024;

/**
 * Limits the total size of the reviews in progress. Large ones get a lower limit, which leaves room
 * for those of normal size.
 */
export class InFlight {
  #bytes = 0;

  /** Reserves memory for a request, or throws a 429. Returns the function that frees it. */
  reserve(contentLength: number): () => void {
    if (contentLength > MAX_BODY_BYTES) throw tooLarge();
    const bytes = contentLength + OVERHEAD_BYTES;
    if (this.#bytes + bytes > IN_FLIGHT_BYTES[bytes > LARGE_BODY_BYTES ? 'large' : 'any']) {
      throw new HttpError(429, 'too many reviews are under way');
    }
    this.#bytes += bytes;
    return () => (this.#bytes -= bytes);
  }
}

export const tooLarge = () => new HttpError(413, `the body is over ${MAX_BODY_BYTES / MIB} MiB`);

/**
 * Parses JSON, after a scan that rejects a body with so many values or levels that parsing would
 * take many times its size in memory.
 */
export function parseBounded(body: Buffer): unknown {
  let depth = 0;
  let containers = 0;
  let values = 0;
  for (let at = 0; at < body.length; at++) {
    switch (body[at]) {
      case 0x22: // A string runs to the next quote that no backslash escapes.
        while (++at < body.length && body[at] !== 0x22) if (body[at] === 0x5c) at++;
        break;
      case 0x5b: // [
      case 0x7b: // {
        containers++;
        if (++depth > MAX_DEPTH) throw new HttpError(400, `the body nests over ${MAX_DEPTH} deep`);
        break;
      case 0x5d: // ]
      case 0x7d: // }
        depth--;
        break;
      case 0x2c: // ,
        values++;
    }
  }
  if (containers > MAX_CONTAINERS || values > MAX_VALUES) {
    const limits = `${MAX_VALUES} values or ${MAX_CONTAINERS} objects and arrays`;
    throw new HttpError(413, `the body has over ${limits}`);
  }
  try {
    return JSON.parse(body.toString());
  } catch {
    throw new HttpError(400, 'not an AdmissionReview v1: the body is not valid JSON');
  }
}
