import type { Strings } from './objects.js';

/** Receives each problem with an annotation. Parsers report and carry on; they never throw. */
export type Warn = (message: string) => void;

export const MAX_ENTRIES = 256;

/** Users' text, made short and printable enough for an admission warning. */
export function quote(text: string): string {
  const printable = text.slice(0, 30).replace(/[^ -~]/g, '?');
  return `"${printable}${text.length > 30 ? '...' : ''}"`;
}

export function readBoolean(annotations: Strings, name: string, warn: Warn): boolean | undefined {
  const value = annotations[name];
  if (value === undefined) return undefined;
  if (value === 'true' || value === 'false') return value === 'true';
  warn(`${name}: ${quote(value)} is neither "true" nor "false"`);
  return undefined;
}

/** A switch that a workload may set, or else its namespace. */
export const readSwitch = (own: Strings, namespace: Strings, name: string, warn: Warn) =>
  readBoolean(own, name, warn) ?? readBoolean(namespace, name, warn) ?? false;

export function readList(annotations: Strings, name: string, warn: Warn): string[] {
  const entries = (annotations[name]?.split(',') ?? []).map((each) => each.trim()).filter(Boolean);
  if (entries.length > MAX_ENTRIES) warn(`${name}: only the first ${MAX_ENTRIES} entries count`);
  return entries.slice(0, MAX_ENTRIES);
}

const RELEVANT = /^(?:confighash\.dev|wave\.pusher\.com|[a-z.]*reloader\.stakater\.com)\//;
const NO_ANNOTATIONS: Strings = Object.freeze({});

/** Drops the annotations that confighash doesn't read, since `kubectl apply` copies Secret data into one. */
export function relevantAnnotations(annotations: Strings | undefined): Strings {
  const kept = Object.entries(annotations ?? {}).filter(([name]) => RELEVANT.test(name));
  return kept.length > 0 ? Object.fromEntries(kept) : NO_ANNOTATIONS;
}
