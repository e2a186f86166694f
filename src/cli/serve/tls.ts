import { X509Certificate } from 'node:crypto';
import { certificateFromFiles, readPem, type ServingCertificate } from '../../http/certificate.js';
import { UserError } from '../../support/errors.js';
import type { Runtime } from './runtime.js';

export interface Tls {
  certificate: ServingCertificate;
  clientCa: string | undefined;
}

/** The serving certificate, kept current until the server has stopped. */
export async function startTls(runtime: Runtime): Promise<Tls> {
  const { tlsCertFile: cert, tlsKeyFile: key, clientCaFile } = runtime.options;
  if (!cert || !key) throw new UserError('no certificate; pass --tls-cert-file and --tls-key-file');
  return {
    clientCa: clientCaFile ? await readClientCa(clientCaFile) : undefined,
    certificate: await certificateFromFiles(runtime, { cert, key }, runtime.stopped),
  };
}

async function readClientCa(file: string): Promise<string> {
  const pem = await readPem('--client-ca-file', file);
  try {
    new X509Certificate(pem);
  } catch {
    throw new UserError(`${file} holds no certificate; point --client-ca-file at a PEM file`);
  }
  return pem;
}
