import { messageOf, UserError } from '../base/errors.js';
import { at } from '../base/json.js';
import { ApiError, KubeClient, type WatchEvent } from '../kube/client.js';
import { KubeConfig } from '../kube/kubeconfig.js';
import { readNamed } from '../support/files.js';
import type { Item } from './schemas.js';

/** Above the server's own limit, so that its explanation arrives first. */
const OPTIONS = { timeoutMs: 60_000 };
/** The longest that a timer can run: 24 days. */
const STREAM_MS = 2 ** 31 - 1;

export interface HashClientOptions {
  server: string;
  tokenFile?: string;
  caFile?: string;
}

/** Talks to the hash API, which pages, streams and refuses as the Kubernetes API does. */
export class HashClient {
  readonly #client: KubeClient;

  constructor({ server, tokenFile, caFile }: HashClientOptions) {
    if (!/^https:\/\//i.test(server) || !URL.canParse(server)) {
      throw new UserError('--server must be an https:// URL');
    }
    const token = (
      tokenFile ? readNamed('--token-file', tokenFile) : process.env.CONFIGHASH_TOKEN
    )?.trim();
    if (!token) throw new UserError('no token; pass --token-file or set CONFIGHASH_TOKEN');
    if (!/^[!-~]+$/.test(token)) throw new UserError('the token must be one word of ASCII');
    const caData = caFile && Buffer.from(readNamed('--ca-file', caFile)).toString('base64');
    const config = new KubeConfig();
    config.loadFromClusterAndUser(
      { name: 'api', server, caData, skipTLSVerify: false },
      { name: 'caller', token },
    );
    this.#client = new KubeClient(config, 'the hash API');
  }

  item(path: string): Promise<Item> {
    return this.#client.request<Item>('GET', path, OPTIONS).then(checked, explain);
  }

  list(path: string): Promise<Item[]> {
    return this.#client
      .collect(path, { ...OPTIONS, query: { limit: undefined } }, checked)
      .catch(explain);
  }

  /** A stream has no good end, so this always throws at last. */
  async *watch(path: string): AsyncGenerator<WatchEvent<Item>> {
    try {
      yield* this.#client.watch<Item>(path, { timeoutMs: STREAM_MS });
    } catch (error) {
      explain(error, 'the stream ended: ');
    }
    throw new UserError('the stream ended');
  }
}

function checked(item: Item): Item {
  if (at(item, 'keyId')) return item;
  throw new UserError('--server answered, but not as the hash API does');
}

function explain(error: unknown, prefix = ''): never {
  const advice = /CERT|SIGNATURE/.test(messageOf(error))
    ? '; check --ca-file and the name in --server'
    : '';
  const reason = error instanceof ApiError && error.reason ? ` (${error.reason})` : advice;
  throw new UserError(prefix + messageOf(error) + reason);
}
