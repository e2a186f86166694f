import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import { codeOf, messageOf, UserError } from '../base/errors.js';
import { ChangeEmitter } from '../support/emitter.js';
import type { Logger } from '../support/log.js';
import type { Metrics } from '../support/metrics.js';
import { certificatesIn, type KeyPair } from '../support/pem.js';
import { sleep } from '../support/time.js';

const POLL_MS = 1000;

export interface CertificateContext {
  log: Logger;
  metrics: Metrics;
}

/** The pair that the HTTPS ports serve. It can be replaced while they run. */
export class ServingCertificate {
  readonly #changes = new ChangeEmitter();
  readonly onChange = this.#changes.subscribe;
  #pair: KeyPair = { cert: '', key: '' };

  /** Throws if the pair is unusable. */
  constructor(
    private readonly context: CertificateContext,
    pair: KeyPair,
  ) {
    this.replace(pair);
  }

  get pair(): KeyPair {
    return this.#pair;
  }

  /** Throws if the pair is unusable, and the last good one stays. */
  replace({ cert, key }: KeyPair): void {
    if (cert === this.#pair.cert && key === this.#pair.key && cert !== '') return;
    const leaf = new X509Certificate(cert);
    // OpenSSL itself accepts a key of another type than the certificate's.
    if (!leaf.checkPrivateKey(createPrivateKey(key))) {
      throw new Error('the key does not belong to the certificate');
    }
    createSecureContext({ cert, key });
    const isFirst = this.#pair.cert === '';
    this.#pair = { cert, key };
    const expires = new Date(leaf.validTo);
    this.context.metrics.certificateExpiry.set(expires.getTime() / 1000);
    if (!isFirst) this.context.log.info({ expires }, 'serving a new certificate');
    this.#changes.emit();
  }
}

export async function readPem(flag: string, file: string): Promise<string> {
  return readFile(file, 'utf8').catch((error: unknown) => {
    throw new UserError(`cannot read ${file} (${codeOf(error)}); point ${flag} at a PEM file`);
  });
}

/** Serves a pair of files. They are polled, since the kubelet swaps them by a symlink. */
export async function certificateFromFiles(
  context: CertificateContext,
  files: KeyPair,
  signal: AbortSignal,
): Promise<ServingCertificate> {
  const read = async () => ({
    cert: await readPem('--tls-cert-file', files.cert),
    key: await readPem('--tls-key-file', files.key),
  });
  const pair = await read();
  let certificate: ServingCertificate;
  try {
    certificate = new ServingCertificate(context, pair);
  } catch (error) {
    throw new UserError(
      `${files.cert} and ${files.key} are unusable (${messageOf(error)}); pass a PEM certificate and its key`,
    );
  }
  void poll(context, async () => certificate.replace(await read()), signal);
  return certificate;
}

/** The CA for clients of the webhook, from a file that is polled. */
export class ClientAuthority {
  readonly #changes = new ChangeEmitter();
  readonly onChange = this.#changes.subscribe;

  private constructor(public pem: string) {}

  static async fromFile(context: CertificateContext, file: string, signal: AbortSignal) {
    const read = async () => {
      const pem = await readPem('--client-ca-file', file);
      if (certificatesIn(pem).length > 0) return pem;
      throw new UserError(`${file} holds no certificate; point --client-ca-file at a PEM file`);
    };
    const authority = new ClientAuthority(await read());
    const reload = async () => {
      const pem = await read();
      if (pem === authority.pem) return;
      authority.pem = pem;
      context.log.info('admitting webhook clients by a new CA');
      authority.#changes.emit();
    };
    void poll(context, reload, signal);
    return authority;
  }
}

/** Calls `reload` every second. Reads can straddle a swap, so only a lasting failure is reported. */
async function poll(
  { log, metrics }: CertificateContext,
  reload: () => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  for (let failures = 0; !signal.aborted;) {
    await sleep(POLL_MS, signal);
    try {
      await reload();
      failures = 0;
    } catch (error) {
      if (++failures !== 2) continue;
      metrics.certificateErrors.inc();
      log.error({ error: messageOf(error) }, 'a TLS file is unusable; keeping the last good one');
    }
  }
}
