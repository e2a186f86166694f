import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import { codeOf, messageOf, UserError } from '../base/errors.js';
import { ChangeEmitter } from '../support/emitter.js';
import type { Logger } from '../support/log.js';
import type { Metrics } from '../support/metrics.js';
import { certificatesIn, leafOf, type KeyPair } from '../support/pem.js';
import { sleep } from '../support/time.js';

const POLL_MS = 1000;

interface CertificateContext {
  log: Logger;
  metrics: Metrics;
}

/** The certificate and key that the HTTPS ports serve. They can be replaced without a restart. */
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

  /** Throws if the new pair is unusable, and keeps serving the old one. */
  replace({ cert, key }: KeyPair): void {
    if (cert === this.#pair.cert && key === this.#pair.key && cert !== '') return;
    const leaf = leafOf({ cert, key });
    createSecureContext({ cert, key });
    const isFirst = this.#pair.cert === '';
    this.#pair = { cert, key };
    const expires = new Date(leaf.validTo);
    this.context.metrics.certificateExpiry.set(expires.getTime() / 1000);
    if (!isFirst) this.context.log.info({ expires }, 'serving a new certificate');
    this.#changes.emit();
  }
}

async function readPem(flag: string, file: string): Promise<string> {
  return readFile(file, 'utf8').catch((error: unknown) => {
    throw new UserError(`cannot read ${file} (${codeOf(error)}); point ${flag} at a PEM file`);
  });
}

/**
 * Serves a certificate and key from files. They are polled, since the kubelet updates a mounted
 * Secret by swapping a symlink, which a file watch misses.
 */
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

/** The CA of `--client-ca-file`, which signs the webhook's clients. The file is polled. */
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

/**
 * Calls `reload` every second. Only the second failure in a row is reported, since the kubelet may
 * swap the files between reading the certificate and the key.
 */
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
