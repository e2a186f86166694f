const QUANTITY = /^([-+]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|[eE]([-+]?\d+)|([numkMGTPE]))?$/;
const POWERS = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** Caps the text's length and the exponent, so that the BigInt arithmetic stays cheap. */
const LIMIT = 1000;
const NANO = 9;
const MAX_BINARY = (2n ** 63n - 1n) * 10n ** BigInt(NANO);

/**
 * Parses a quantity such as `500m` into billionths, or undefined if invalid. Like the API server,
 * it rounds away from zero to `places` decimal places, and caps binary amounts at 2^63 - 1.
 */
export function parseQuantity(text: string, places = NANO): bigint | undefined {
  const trimmed = text.trim();
  const match = trimmed !== '' && trimmed.length <= LIMIT ? QUANTITY.exec(trimmed) : null;
  if (!match) return undefined;
  const [, sign, whole = '', fraction = '', binary, exponent = '0', decimal] = match;
  const power = decimal ? POWERS[decimal as keyof typeof POWERS] : Number(exponent);
  if (Math.abs(power) > LIMIT) return undefined;

  const multiple = binary ? 1024n ** BigInt('KMGTPE'.indexOf(binary) + 1) : 1n;
  const digits = BigInt(`0${whole}${fraction}`) * multiple;
  const shift = power - fraction.length + places;
  const scale = 10n ** BigInt(Math.abs(shift));
  const rounded = shift >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  const size = rounded * 10n ** BigInt(NANO - places);
  const capped = binary && size > MAX_BINARY ? MAX_BINARY : size;
  return sign === '-' ? -capped : capped;
}
