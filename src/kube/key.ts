import { randomBytes } from 'node:crypto';
import { unixTime } from '../base/duration.js';
import { UserError } from '../base/errors.js';
import type { NamespacedName, SourceObject } from '../base/objects.js';
import { HashKey, KEY_BYTES } from '../sources/key.js';
import type { KubeClient } from './client/client.js';
import { ChangeEmitter } from '../support/emitter.js';
import { retry } from '../support/retry.js';
import { ApiError } from './client/errors.js';
import { FreshReads } from './client/fresh-reads.js';
import { createSecretOnce } from './own-secret.js';
import { objectPath } from './client/paths.js';
import { watchObject, type ReflectorContext } from './reflector.js';

export const KEY_SECRET = 'confighash-key';

/** The key in its Secret, or undefined if there is no such Secret. */
export async function readKey(client: KubeClient, location: NamespacedName, timeoutMs?: number) {
  const path = objectPath('secret', location.namespace, location.name);
  const secret = await client.get<SourceObject>(path, { timeoutMs });
  return secret && keyIn(secret, location);
}

function keyIn(secret: SourceObject, { namespace, name }: NamespacedName): HashKey {
  const bytes = Buffer.from(secret.data?.key ?? '', 'base64');
  if (bytes.length >= KEY_BYTES)
    return new HashKey(bytes, unixTime(secret.metadata?.creationTimestamp));
  throw new UserError(
    `Secret ${namespace}/${name} needs at least ${KEY_BYTES} random bytes under "key"; fix or delete it`,
  );
}

/**
 * The hash key that all replicas share. Its Secret is created if absent, and watched for a new key.
 */
export class KeyStore {
  readonly #changes = new ChangeEmitter();
  /** Calls a listener whenever `current` is replaced. */
  readonly onChange = this.#changes.subscribe;
  readonly #reads = new FreshReads<void>();
  /** Reads are numbered, so that a late response can be recognized. */
  #lastStarted = 0;
  #lastApplied = 0;

  private constructor(
    private readonly context: ReflectorContext,
    private readonly location: NamespacedName,
    public current: HashKey,
  ) {}

  static async open(context: ReflectorContext, location: NamespacedName): Promise<KeyStore> {
    const key =
      (await readKey(context.client, location)) ?? (await create(context.client, location));
    return new KeyStore(context, location, key);
  }

  /** Reads the Secret now. If it is gone or unusable, the last good key stays in use. */
  refresh(): Promise<void> {
    return this.#reads.read('key', async () => {
      const { client, log } = this.context;
      const number = ++this.#lastStarted;
      const key = await readKey(client, this.location, 5000).catch((error: unknown) => {
        if (!(error instanceof UserError)) throw error;
        log.error({ error: error.message }, 'the key Secret is unusable; keeping the last key');
        return this.current;
      });
      // A slow read must not overwrite the result of a later one.
      if (number < this.#lastApplied) return;
      this.#lastApplied = number;
      if (!key) log.warn('the key Secret is gone; keeping the last key until there is a new one');
      if (!key || key.id === this.current.id) return;
      log.info({ keyId: key.id }, 'the key was replaced');
      this.current = key;
      this.#changes.emit();
    });
  }

  follow(signal: AbortSignal): Promise<void> {
    const { namespace, name } = this.location;
    const onFailedAttempt = ({ error }: { error: Error }) =>
      this.context.log.warn({ error: error.message }, 'cannot read the key Secret; retrying');
    const options = { minTimeout: 2000, maxTimeout: 2000, unref: true, signal, onFailedAttempt };
    const changed = () => void retry(() => this.refresh(), options).catch(() => undefined);
    return watchObject(this.context, objectPath('secret', namespace), name, changed, signal);
  }
}

async function create(client: KubeClient, location: NamespacedName): Promise<HashKey> {
  const { namespace, name } = location;
  const data = { key: randomBytes(KEY_BYTES).toString('base64') };
  try {
    return keyIn(await createSecretOnce(client, namespace, name, { data }), location);
  } catch (error) {
    if (!(error instanceof ApiError) || error.status >= 500) throw error;
    const fix =
      error.status === 404
        ? `create the namespace ${namespace}`
        : 'create it yourself, or grant create and patch on it';
    throw new UserError(`${error.message}; ${fix}`);
  }
}
