import type { Strings } from './objects.js';

/** Called for each invalid annotation. Parsers warn and continue, and never throw. */
export type Warn = (message: string) => void;

const MAX_ENTRIES = 256;

/** Quotes user input for an admission warning, which must be short and printable. */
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

export function readList(annotations: Strings, name: string, warn: Warn): string[] {
  const entries = (annotations[name]?.split(',') ?? []).map((each) => each.trim()).filter(Boolean);
  if (entries.length > MAX_ENTRIES) warn(`${name}: only the first ${MAX_ENTRIES} entries count`);
  return entries.slice(0, MAX_ENTRIES);
}

const RELEVANT = /^(?:confighash(?:\.[a-z]+)?|wave\.pusher\.com|[a-z.]*reloader\.stakater\.com)\//;
const NO_ANNOTATIONS: Strings = Object.freeze({});

/**
 * Keeps only the annotations that confighash reads: `last-applied-configuration` can hold a
 * Secret's data.
 */
export function relevantAnnotations(annotations: Strings | undefined): Strings {
  const kept = Object.entries(annotations ?? {}).filter(([name]) => RELEVANT.test(name));
  return kept.length > 0 ? Object.fromEntries(kept) : NO_ANNOTATIONS;
}
