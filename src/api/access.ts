import { LRUCache } from 'lru-cache';
import { createHash } from 'node:crypto';
import type { AccessChecker, User } from '../kube/auth/access-checker.js';
import { ANONYMOUS_RATE, MAX_NEW_TOKENS, REVIEW_MS } from './limits.js';
import { RateLimit } from './quotas.js';
import { Refusal } from './status.js';

const GROUP = 'confighash.dev';
const CACHE = { max: 1000, ttl: REVIEW_MS };

export interface Action {
  verb: 'get' | 'list' | 'watch';
  resource: string;
  namespace?: string;
  name?: string;
}

const fingerprint = (text: string) => createHash('sha256').update(text).digest('base64');

export function bearerToken(authorization: string | undefined): string | undefined {
  return /^Bearer +([!-~]+)$/i.exec(authorization ?? '')?.[1];
}

/** Authenticates and authorizes callers. If the API server can't confirm a caller, they are refused. */
export class Access {
  readonly #users = new LRUCache<string, Promise<User>>(CACHE);
  readonly #decisions = new LRUCache<string, Promise<boolean>>(CACHE);
  readonly #anonymous = new RateLimit(ANONYMOUS_RATE);
  #unconfirmed = 0;

  constructor(
    private readonly checker: AccessChecker,
    private readonly audiences: readonly string[],
  ) {}

  /** Counts a request that has no valid token yet, or throws a 429. */
  admitAnonymous(address: string): void {
    if (this.#anonymous.take(address)) return;
    throw new Refusal(429, 'too many requests from this address without an accepted token');
  }

  /** Checks the token of a new request, with limits on how many unknown tokens are reviewed. */
  async authenticate(token: string, address: string): Promise<User> {
    if (this.#users.has(fingerprint(token))) return this.userOf(token);
    this.admitAnonymous(address);
    if (this.#unconfirmed >= MAX_NEW_TOKENS) {
      throw new Refusal(429, 'too many tokens are waiting for review');
    }
    this.#unconfirmed++;
    try {
      const user = await this.userOf(token);
      this.#anonymous.giveBack(address);
      return user;
    } finally {
      this.#unconfirmed--;
    }
  }

  userOf(token: string): Promise<User> {
    return remember(this.#users, token, async () => {
      const user = await this.checker.userOf(token, this.audiences);
      if (user) return user;
      const audience = this.audiences.join(' or ') || 'the API server';
      throw new Refusal(401, `the token is invalid, has expired or is not meant for ${audience}`);
    });
  }

  /** Runs before any object is read, so that a 403 doesn't reveal whether one exists. */
  async authorize(user: User, action: Action): Promise<void> {
    const attributes = { ...action, group: GROUP, version: 'v1' };
    const ask = () => this.checker.allows(user, attributes);
    if (await remember(this.#decisions, JSON.stringify([user, attributes]), ask)) return;
    const { verb, resource, namespace } = action;
    const where = namespace === undefined ? 'across the cluster' : `in namespace ${namespace}`;
    throw new Refusal(403, `${user.username} may not ${verb} ${resource}.${GROUP} ${where}`);
  }
}

/** Concurrent callers share one review, and a failed one is forgotten. */
function remember<T>(cache: LRUCache<string, Promise<T>>, text: string, ask: () => Promise<T>) {
  const key = fingerprint(text);
  const known = cache.get(key);
  if (known) return known;
  const answer = ask();
  cache.set(key, answer);
  answer.catch(() => cache.peek(key) === answer && cache.delete(key));
  return answer;
}
