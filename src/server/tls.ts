import { UserError } from '../base/errors.js';
import { requirePermissions } from '../kube/auth/permissions.js';
import { certificateFromFiles, ClientAuthority, type ServingCertificate } from './certificate.js';
import { selfManagedPermissions } from './permissions.js';
import type { Runtime } from './runtime.js';
import { SelfManagedTls } from './self-managed.js';

/** The serving certificate, kept current until the server has stopped. */
export async function startTls(runtime: Runtime) {
  const { tlsManagedSecret: secret, clientCaFile } = runtime.options;
  return {
    clientCa: clientCaFile
      ? await ClientAuthority.fromFile(runtime, clientCaFile, runtime.stopped)
      : undefined,
    certificate: await (secret ? selfManaged(runtime, secret) : fromFiles(runtime)),
  };
}

function fromFiles(runtime: Runtime): Promise<ServingCertificate> {
  const { tlsCertFile: cert, tlsKeyFile: key } = runtime.options;
  if (cert && key) return certificateFromFiles(runtime, { cert, key }, runtime.stopped);
  throw new UserError(
    'no certificate; pass --tls-cert-file and --tls-key-file, or --tls-managed-secret',
  );
}

async function selfManaged(runtime: Runtime, secret: string): Promise<ServingCertificate> {
  const { namespace, keySecret, tlsDnsNames } = runtime.options;
  if (tlsDnsNames.length === 0) {
    throw new UserError(
      `--tls-managed-secret needs --tls-dns-names, such as confighash.${namespace}.svc`,
    );
  }
  if (secret === keySecret) {
    throw new UserError('--tls-managed-secret and --key-secret must name different Secrets');
  }
  await requirePermissions(runtime.client, selfManagedPermissions(runtime.options, secret));
  return new SelfManagedTls(runtime, secret).start(runtime.stopped);
}
