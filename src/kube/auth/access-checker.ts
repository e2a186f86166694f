import { limited } from '../../support/limit.js';
import type { KubeClient } from '../client/client.js';
import { resourcePath } from '../client/paths.js';

const PARALLEL_REVIEWS = 4;
const TIMEOUT_MS = 5000;

export interface User {
  username: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

export interface ResourceAttributes {
  verb: string;
  group: string;
  version: string;
  resource: string;
  /** Undefined is the whole cluster. */
  namespace?: string;
  name?: string;
}

interface TokenStatus {
  authenticated?: boolean;
  user?: Partial<User>;
  audiences?: string[];
}

/** Sends TokenReviews and SubjectAccessReviews for the hash API. Throws if a review fails. */
export class AccessChecker {
  readonly #limit = limited(PARALLEL_REVIEWS);

  constructor(private readonly client: KubeClient) {}

  /** With no `audiences`, the token must be meant for the API server. */
  async userOf(token: string, audiences: readonly string[]): Promise<User | undefined> {
    const path = resourcePath('authentication.k8s.io/v1', 'tokenreviews');
    const status = await this.#review<TokenStatus>(path, { token, audiences });
    // Check the audience here: an authenticator without audience support accepts any token, and
    // returns none.
    const isForAudience =
      audiences.length === 0 || status?.audiences?.some((a) => audiences.includes(a));
    const { username, uid, groups, extra } = status?.user ?? {};
    const isValid = status?.authenticated === true && isForAudience && username;
    return isValid ? { username, uid, groups, extra } : undefined;
  }

  async allows({ username, ...rest }: User, resourceAttributes: ResourceAttributes) {
    const path = resourcePath('authorization.k8s.io/v1', 'subjectaccessreviews');
    const spec = { user: username, ...rest, resourceAttributes };
    return (await this.#review<{ allowed?: boolean }>(path, spec))?.allowed === true;
  }

  async #review<T>(path: string, spec: object): Promise<T | undefined> {
    // The timeout includes the time in the queue, so the queue drains even if the API server hangs.
    const signal = AbortSignal.timeout(2 * TIMEOUT_MS);
    const options = { body: { spec }, timeoutMs: TIMEOUT_MS, signal };
    const send = () => this.client.request<{ status?: T }>('POST', path, options);
    return (await this.#limit(send, signal)).status;
  }
}
