/** Unquoted scalars as kubectl's Go parser reads them, which is neither YAML 1.1 nor 1.2. */

const WORDS = new Map<string, boolean | number | null>(
  (
    [
      ['y Y yes Yes YES true True TRUE on On ON', true],
      ['n N no No NO false False FALSE off Off OFF', false],
      [' ~ null Null NULL', null],
      ['.nan .NaN .NAN', NaN],
      ['.inf .Inf .INF +.inf +.Inf +.INF', Infinity],
      ['-.inf -.Inf -.INF', -Infinity],
    ] as const
  ).flatMap(([words, value]) => words.split(' ').map((word) => [word, value] as const)),
);

const INTEGER = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+|[1-9]\d*|0)$/i;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;
const FRACTION = /^\.\d+(?:_\d+)*(?:e[-+]?\d+(?:_\d+)*)?$/i;

/** The value of an unquoted scalar. Integers are bigints, to distinguish them from floats. */
export function resolvePlain(text: string): string | boolean | number | bigint | null {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (!/^[-+\d]/.test(text) && !FRACTION.test(text)) return text;
  const digits = text.replaceAll('_', '');
  const float = FLOAT.test(digits) ? Number(digits) : NaN;
  return integer(digits) ?? (Number.isFinite(float) ? float : text);
}

function integer(text: string): bigint | undefined {
  const [, sign, digits] = INTEGER.exec(text.replace(/^0b([-+])/, '$10b')) ?? [];
  if (digits === undefined || digits.length > 1000) return undefined;
  const size = BigInt(digits.replace(/^0(?=\d)/, '0o'));
  if (sign === '-') return size <= 2n ** 63n ? -size : undefined;
  return size < 2n ** (sign ? 63n : 64n) ? size : undefined;
}

/** Formats a float that is a map key as Go does: the shortest text that identifies the float32. */
export function floatKey(value: number): string {
  const single = Math.fround(value);
  if (Number.isNaN(single)) return '.nan';
  if (!Number.isFinite(single)) return single > 0 ? '.inf' : '-.inf';
  let digits = 1;
  while (Math.fround(Number(single.toPrecision(digits))) !== single) digits++;
  const shortest = Number(single.toPrecision(digits));
  const size = Math.abs(shortest);
  if (size === 0 || (size >= 1e-4 && size < 1e6)) return String(shortest);
  return shortest.toExponential().replace(/e([-+])(\d)$/, 'e$10$2');
}
