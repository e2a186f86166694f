import * as v from 'valibot';

/** A time in Unix seconds. */
export const Time = v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(2 ** 36));

/** Parses an annotation's JSON. Undefined if it is absent or doesn't match the schema. */
export function parseAs<T extends v.GenericSchema>(
  format: T,
  json: string | undefined,
): v.InferOutput<T> | undefined {
  if (json === undefined) return undefined;
  try {
    return v.parse(format, JSON.parse(json));
  } catch {
    return undefined;
  }
}
