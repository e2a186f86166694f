import type { SourceObject } from '../base/objects.js';
import type { KeyPair } from '../support/pem.js';
import type { KubeClient } from './client/client.js';
import { hasStatus } from './client/errors.js';
import { createSecretOnce, redacted } from './own-secret.js';
import { objectPath } from './client/paths.js';

/** The contents of the self-managed TLS Secret, in PEM. */
export interface TlsState {
  /** Every CA that clients should trust: the previous, the current and the next. */
  bundle: string;
  current: KeyPair;
  /** The next pair. It is served only once clients have had time to learn its CA. */
  next?: KeyPair;
}

export interface StoredTls extends TlsState {
  /** Undefined if there is no Secret. */
  resourceVersion: string | undefined;
}

/** The Secret in which replicas share a certificate that they manage themselves. */
export class TlsSecret {
  constructor(
    private readonly client: KubeClient,
    private readonly namespace: string,
    private readonly name: string,
  ) {}

  get #path(): string {
    return objectPath('secret', this.namespace, this.name);
  }

  async read(): Promise<StoredTls> {
    return decode(await this.client.get<SourceObject>(this.#path));
  }

  /**
   * Returns what is stored afterwards, which is another replica's state if its write came first.
   */
  async write(state: TlsState, resourceVersion: string | undefined): Promise<StoredTls> {
    const { client, namespace, name } = this;
    const data = {
      'ca.crt': btoa(state.bundle),
      'tls.crt': btoa(state.current.cert),
      'tls.key': btoa(state.current.key),
    };
    if (resourceVersion === undefined) {
      const content = { type: 'kubernetes.io/tls', data };
      return decode(await createSecretOnce(client, namespace, name, content));
    }
    const next = {
      'next.crt': state.next ? btoa(state.next.cert) : null,
      'next.key': state.next ? btoa(state.next.key) : null,
    };
    const patch = { metadata: { resourceVersion }, data: { ...data, ...next } };
    try {
      return decode(await client.patch<SourceObject>(this.#path, patch));
    } catch (error) {
      if (hasStatus(error, 409)) return this.read();
      throw redacted(error, `cannot update Secret ${namespace}/${name}`);
    }
  }
}

function decode(secret: SourceObject | undefined): StoredTls {
  const text = (key: string) => atob(secret?.data?.[key] ?? '');
  const pair = (prefix: string) => ({ cert: text(`${prefix}.crt`), key: text(`${prefix}.key`) });
  return {
    resourceVersion: secret?.metadata?.resourceVersion,
    bundle: text('ca.crt'),
    current: pair('tls'),
    next: text('next.crt') ? pair('next') : undefined,
  };
}
