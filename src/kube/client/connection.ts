import http from 'node:http';
import https from 'node:https';
import { createSecureContext } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import type { KubeConfig } from '../auth/kubeconfig.js';
import { KubectlConfig } from '../auth/kubectl-config.js';

const CREDENTIALS_MS = 60_000;

/**
 * Trust an intermediate certificate in a CA file, as kubectl does. By default OpenSSL requires a
 * root.
 */
const PARTIAL_CHAIN = { allowPartialTrustChain: true };

export interface Credentials {
  agent: http.Agent;
  headers: http.OutgoingHttpHeaders;
  auth: string | null | undefined;
}

/**
 * A pool of authenticated keep-alive connections to one API server. client-node would make a TLS
 * handshake for every call.
 */
export class Connection {
  readonly server: string;
  readonly #target: Pick<http.RequestOptions, 'protocol' | 'hostname' | 'port'>;
  readonly #prefix: string;
  #credentials: Promise<Credentials> | undefined;
  #expires = 0;
  #pool: { agent: http.Agent; tls: unknown } | undefined;

  constructor(private readonly config: KubeConfig) {
    this.server = config.getCurrentCluster()?.server ?? '';
    const url = new URL(this.server);
    const { protocol, hostname, port } = urlToHttpOptions(url);
    this.#target = { protocol, hostname, port };
    this.#prefix = url.pathname.replace(/\/$/, '');
  }

  credentials(): Promise<Credentials> {
    if (!this.#credentials || performance.now() > this.#expires) {
      this.#expires = performance.now() + CREDENTIALS_MS;
      this.#credentials = this.#authenticate();
      this.#credentials.catch(() => this.forgetCredentials());
    }
    return this.#credentials;
  }

  forgetCredentials(): void {
    if (this.config instanceof KubectlConfig) this.config.forgetCredentials();
    this.#credentials = undefined;
  }

  open(credentials: Credentials, method: string, path: string, headers: http.OutgoingHttpHeaders) {
    return (this.#target.protocol === 'http:' ? http : https).request({
      ...this.#target,
      agent: credentials.agent,
      auth: credentials.auth,
      method,
      path: this.#prefix + path,
      headers: { ...credentials.headers, ...headers },
    });
  }

  /**
   * Closes the idle connections. When one connection times out or is reset, the others are usually
   * dead too.
   */
  dropIdle(): void {
    for (const sockets of Object.values(this.#pool?.agent.freeSockets ?? {})) {
      for (const socket of [...(sockets ?? [])]) socket.destroy();
    }
  }

  close(): void {
    this.#pool?.agent.destroy();
  }

  async #authenticate(): Promise<Credentials> {
    const options: https.RequestOptions = {};
    await this.config.applyToHTTPSOptions(options);
    const headers = Object.entries(options.headers ?? {}).map(([name, value]) => [
      name,
      // A token file often ends in a newline.
      Array.isArray(value) ? value : String(value).trim(),
    ]);
    return {
      agent: this.#agentFor(options),
      headers: Object.fromEntries(headers) as http.OutgoingHttpHeaders,
      auth: options.auth,
    };
  }

  #agentFor(options: https.RequestOptions): http.Agent {
    if (this.config.getCurrentCluster()?.proxyUrl || this.#target.protocol === 'http:') {
      const agent = options.agent as https.Agent;
      Object.assign(agent.options, PARTIAL_CHAIN);
      return agent;
    }
    const { ca, cert, key, servername, rejectUnauthorized } = options;
    const tls = { ca, cert, key };
    if (!this.#pool || !isDeepStrictEqual(this.#pool.tls, tls)) {
      this.dropIdle();
      const agent = new https.Agent({
        keepAlive: true,
        maxFreeSockets: 64,
        secureContext: createSecureContext({ ...tls, ...PARTIAL_CHAIN }),
        ...(servername ? { servername } : {}),
        ...(rejectUnauthorized === false ? { rejectUnauthorized } : {}),
      });
      this.#pool = { agent, tls };
    }
    return this.#pool.agent;
  }
}
