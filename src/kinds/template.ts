import { createHash } from 'node:crypto';
import { isObject } from '../base/json.js';
import type { PodTemplate } from '../base/objects.js';
import { parseQuantity } from '../base/quantity.js';
import { withoutDefaults } from './pod-defaults.js';
import type { WorkloadRow } from './table.js';

/** Fields of a pod spec that hold a quantity, or a map of them. */
const AMOUNTS = new Set(['limits', 'requests', 'overhead', 'sizeLimit', 'divisor']);

/** Equal for pod templates that the kind's controller takes for the same, leaving annotations aside. */
export function digestTemplate(
  { metadata, spec }: PodTemplate,
  equality: WorkloadRow['equality'],
): string {
  const amount = (text: unknown) =>
    typeof text === 'string' || typeof text === 'number'
      ? String(parseQuantity(String(text)) ?? text)
      : text;
  const canonical = (name: string, value: unknown) => {
    const read = equality !== 'text' && AMOUNTS.has(name) ? amount : (same: unknown) => same;
    if (!isObject(value)) return read(value);
    return Object.fromEntries(
      Object.keys(value)
        .sort()
        .map((key) => [key, read(value[key])]),
    );
  };
  const parts = [
    { ...metadata, annotations: undefined },
    equality === 'defaults' ? withoutDefaults(spec) : spec,
  ];
  const isAsSpelt = equality === 'types' || equality === 'defaults';
  const text = JSON.stringify(
    isAsSpelt ? parts.map((part) => withoutZeros(part)) : parts,
    canonical,
  );
  return createHash('sha256').update(text).digest().toString('base64url', 0, 12);
}

/** A custom resource is stored as it was spelt, and its controller writes Go's zero values back. */
function withoutZeros(value: unknown, name = ''): unknown {
  if (Array.isArray(value))
    return value.length > 0 ? value.map((item) => withoutZeros(item)) : undefined;
  if (!isObject(value)) return !value || (AMOUNTS.has(name) && value === '0') ? undefined : value;
  const entries = Object.entries(value).map(([key, member]) => [
    key,
    withoutZeros(member, AMOUNTS.has(name) ? name : key),
  ]);
  const kept = entries.filter(([, member]) => member !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}
