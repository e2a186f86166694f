import type { Value } from './value.js';

const MAX_URL_LENGTH = 2048;

/** The scheme, host and port of a server. Any other part of its URL can hold a credential. */
export function originOf(server: Value): string | undefined {
  if (typeof server !== 'string' || server.length > MAX_URL_LENGTH) return undefined;
  if (!/^https?:\/\//i.test(server) || !URL.canParse(server)) return undefined;
  const { origin, hostname, pathname, search, hash } = new URL(server);
  // With a slash in the user-info, what parses as the host is the start of the credential.
  if (`${pathname}${search}${hash}`.includes('@')) return undefined;
  return /^(?:[\w.-]+|\[[\da-f:]+\])$/.test(hostname) ? origin : undefined;
}
