const UNIT_MS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};
const TERM = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/gy;
const YEAR_MS = 366 * 24 * 3_600_000;

/** Milliseconds in a Go duration such as `1h30m`. Undefined if invalid, negative or over a year. */
export function parseDuration(text: string): number | undefined {
  const terms = text.replace(/^\+/, '');
  if (terms === '0') return 0;
  if (terms === '' || terms.length > 64) return undefined;
  let total = 0;
  let parsed = 0;
  for (const [term, amount, unit = ''] of terms.matchAll(TERM)) {
    total += Number(amount) * (UNIT_MS[unit] ?? NaN);
    parsed += term.length;
  }
  return parsed === terms.length && total <= YEAR_MS ? total : undefined;
}

/** A Kubernetes timestamp in Unix seconds. 0 if it is absent. */
export const unixTime = (text: string | undefined) =>
  Math.floor(Date.parse(text ?? '') / 1000) || 0;

/** A time in milliseconds as RFC 3339, without a fraction if it is a whole second. */
export const formatTime = (ms: number) => new Date(ms).toISOString().replace('.000', '');
