import { LRUCache } from 'lru-cache';
import { createHash } from 'node:crypto';
import type { AccessChecker, User } from '../kube/auth/access-checker.js';
import { StatusError } from './errors.js';
import { ANONYMOUS_RATE, MAX_NEW_TOKENS, REVIEW_TTL_MS } from './limits.js';
import { RateLimit } from './quotas.js';

const GROUP = 'confighash.dev';

export interface Action {
  verb: 'get' | 'list' | 'watch';
  resource: string;
  namespace?: string;
  name?: string;
}

/** Caches the results of reviews. Concurrent callers share one review, and a failure is not kept. */
function reviewCache<T extends User | boolean>() {
  const cache = new LRUCache<string, T, () => Promise<T>>({
    max: 1000,
    ttl: REVIEW_TTL_MS,
    // An entry that is evicted during its review must not fail the callers who wait for it.
    ignoreFetchAbort: true,
    async fetchMethod(_key, _stale, { context: review, options }) {
      const expiresAt = performance.now() + REVIEW_TTL_MS;
      const result = await review();
      // Count from the request, so that a slow review doesn't extend a revoked caller's access.
      options.ttl = Math.max(expiresAt - performance.now(), 1);
      return result;
    },
  });
  // Keys are digests, so that the cache holds no token.
  return (subject: string, review: () => Promise<T>) =>
    cache.forceFetch(createHash('sha256').update(subject).digest('base64'), { context: review });
}

export function bearerToken(authorization: string | undefined): string | undefined {
  return /^Bearer +([!-~]+)$/i.exec(authorization ?? '')?.[1];
}

/**
 * Authenticates and authorizes callers. While the API server can't review a caller, that caller
 * gets an error.
 */
export class Access {
  readonly #users = reviewCache<User>();
  readonly #decisions = reviewCache<boolean>();
  readonly #anonymous = new RateLimit(ANONYMOUS_RATE);
  #pendingReviews = 0;

  constructor(
    private readonly checker: AccessChecker,
    private readonly audiences: readonly string[],
  ) {}

  /** Rate-limits requests with no accepted token by their IP address. Throws a 429. */
  limitAnonymous(address: string): void {
    if (this.#anonymous.take(address)) return;
    throw new StatusError(429, 'too many requests from this address without an accepted token');
  }

  /** Checks the token of a new request, with limits on how many unknown tokens are reviewed. */
  authenticate(token: string, address: string): Promise<User> {
    return this.#users(token, async () => {
      this.limitAnonymous(address);
      if (this.#pendingReviews >= MAX_NEW_TOKENS) {
        throw new StatusError(429, 'too many tokens are waiting for review');
      }
      this.#pendingReviews++;
      const user = await this.#reviewToken(token).finally(() => this.#pendingReviews--);
      this.#anonymous.refund(address);
      return user;
    });
  }

  /** Checks the token of an open stream again. The limits on new tokens don't apply. */
  reauthenticate(token: string): Promise<User> {
    return this.#users(token, () => this.#reviewToken(token));
  }

  async #reviewToken(token: string): Promise<User> {
    const user = await this.checker.userOf(token, this.audiences);
    if (user) return user;
    const audience = this.audiences.join(' or ') || 'the API server';
    throw new StatusError(401, `the token is invalid, has expired or is not meant for ${audience}`);
  }

  /** Runs before any object is read, so that a 403 doesn't reveal whether one exists. */
  async authorize(user: User, action: Action): Promise<void> {
    const attributes = { ...action, group: GROUP, version: 'v1' };
    const ask = () => this.checker.allows(user, attributes);
    if (await this.#decisions(JSON.stringify([user, attributes]), ask)) return;
    const { verb, resource, namespace } = action;
    const where = namespace === undefined ? 'across the cluster' : `in namespace ${namespace}`;
    throw new StatusError(403, `${user.username} may not ${verb} ${resource}.${GROUP} ${where}`);
  }
}
