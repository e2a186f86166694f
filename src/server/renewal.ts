import {
  certificatesIn,
  dnsNamesOf,
  expiryOf,
  isSignedBy,
  leafOf,
  type KeyPair,
} from '../support/pem.js';
import type { TlsState } from '../kube/tls-secret.js';

export interface RenewalInput {
  now: number;
  dnsNames: readonly string[];
  durationMs: number;
  /** When the webhook's caBundle was first seen to equal `bundle`. Undefined while it differs. */
  publishedAt: number | undefined;
}

export type RenewalStep =
  /** There is no usable pair: issue one and serve it at once. */
  | { type: 'replace'; dnsNames: readonly string[] }
  /** Issue the next pair, and add its CA to the bundle. */
  | { type: 'stage'; dnsNames: readonly string[] }
  /** Serve the next pair. */
  | { type: 'promote'; pair: KeyPair }
  | { type: 'wait'; until: number };

/** How long every API server is given to see a new caBundle. */
const PROPAGATION_MS = 10_000;

/**
 * Decides the next step of certificate renewal. The next pair is issued when a third of the
 * duration is left, and served when a sixth is left. So API servers trust a CA before any replica
 * uses it, and until it expires.
 */
export function nextStep({ bundle, current, next }: TlsState, input: RenewalInput): RenewalStep {
  const { now, dnsNames, durationMs, publishedAt } = input;
  const authorities = certificatesIn(bundle);
  const inspect = (pair: KeyPair | undefined) => {
    const leaf = pair && usableLeafOf(pair);
    if (!leaf || expiryOf(leaf) <= now) return undefined;
    if (!authorities.some((authority) => isSignedBy(leaf, authority))) return undefined;
    const coversNames = dnsNames.every((name) => leaf.checkHost(name));
    return { expires: expiryOf(leaf), names: dnsNamesOf(leaf), coversNames };
  };
  const [serving, staged] = [inspect(current), inspect(next)];
  const successor = staged?.coversNames ? next : undefined;
  if (!serving)
    return successor ? { type: 'promote', pair: successor } : { type: 'replace', dnsNames };

  const whenLeft = (share: number) =>
    serving.coversNames ? serving.expires - durationMs * share : now;
  if (!successor) {
    const until = whenLeft(1 / 3);
    if (until > now) return { type: 'wait', until };
    // Keep the old DNS names too. Otherwise two replicas with different `--tls-dns-names` would
    // replace each other's certificate for ever.
    const kept = serving.coversNames ? [] : serving.names;
    return { type: 'stage', dnsNames: [...new Set([...dnsNames, ...kept])] };
  }
  if (publishedAt === undefined) return { type: 'wait', until: serving.expires };
  const trusted = publishedAt + Math.min(PROPAGATION_MS, durationMs / 12);
  const until = Math.min(Math.max(whenLeft(1 / 6), trusted), serving.expires);
  return until <= now ? { type: 'promote', pair: successor } : { type: 'wait', until };
}

/** The bundle with a new CA, and without those that have expired. */
export function extendBundle(bundle: string, ca: string, now: number): string {
  const live = certificatesIn(bundle).filter((authority) => expiryOf(authority) > now);
  return [...live.map((authority) => authority.toString()), ca].join('');
}

function usableLeafOf(pair: KeyPair) {
  try {
    return leafOf(pair);
  } catch {
    return undefined;
  }
}
