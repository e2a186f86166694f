import { at, isObject, type Json, type JsonObject } from '../base/json.js';
import type { SourceObject } from '../base/objects.js';
import { valueFields } from '../sources/kinds.js';
import type { SourceAddress } from '../sources/source.js';
import { isBase64 } from './scalars.js';

/** Drops null fields, as the API server does. */
export function asStored(object: object): unknown {
  return JSON.parse(JSON.stringify(object), (_, value: Json) => value ?? undefined);
}

/** Validates a manifest's ConfigMap or Secret. Errors never quote a value. */
export function checkedSource({ kind, name }: SourceAddress, object: object): SourceObject {
  const fields = valueFields(kind).flatMap(([field, encoding]) => {
    const map = at(object, field);
    if (map == null) return [];
    if (!isObject(map)) throw new Error(`${field} of ${kind}/${name} is not a map`);
    const entries = Object.entries(map).map(([key, value]) => {
      const where = `${field}.${key} of ${kind}/${name}`;
      const text = value ?? '';
      if (typeof text !== 'string') throw new Error(`${where} is not a string; quote it`);
      if (encoding === 'base64' && !isBase64(text)) throw new Error(`${where} is not base64`);
      return [key, text] as const;
    });
    return [[field, Object.fromEntries(entries)] as const];
  });
  const metadata = asStored(at(object, 'metadata') as JsonObject) as SourceObject['metadata'];
  return { metadata, ...Object.fromEntries(fields) };
}
