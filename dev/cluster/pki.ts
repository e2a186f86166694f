import 'reflect-metadata';
import { KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 24 * 3_600_000;

const generateKeys = () => webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);

const validity = (days: number) => ({
  serialNumber: `01${randomBytes(8).toString('hex')}`,
  notBefore: new Date(Date.now() - 30 * DAY_MS),
  notAfter: new Date(Date.now() + days * DAY_MS),
  signingAlgorithm: ALGORITHM,
});

export type Authority = ReturnType<typeof authorityFrom>;

/** A throwaway certificate authority. Certificates and keys are in PEM. An intermediate's root is dropped. */
export async function createAuthority({ isIntermediate = false } = {}) {
  const keys = await generateKeys();
  const name = `CN=test-ca-${randomBytes(4).toString('hex')}`;
  const root = await x509.X509CertificateGenerator.create({
    ...validity(365),
    subject: name,
    issuer: isIntermediate ? 'CN=root' : name,
    publicKey: keys.publicKey,
    signingKey: (isIntermediate ? await generateKeys() : keys).privateKey,
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });
  const key = await webcrypto.subtle.exportKey('jwk', keys.privateKey);
  return authorityFrom({ name, cert: `${root.toString('pem')}\n`, key });
}

/** An authority that was made earlier, from its JSON. */
export function authorityFrom(saved: { name: string; cert: string; key: webcrypto.JsonWebKey }) {
  return {
    ...saved,
    /** A pair for servers or clients with these DNS names and IP addresses. */
    async issue(hosts: string[], days = 90) {
      const { publicKey, privateKey } = await generateKeys();
      const names = hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }) as const);
      const cert = await x509.X509CertificateGenerator.create({
        ...validity(days),
        subject: 'CN=test',
        issuer: saved.name,
        publicKey,
        signingKey: await webcrypto.subtle.importKey('jwk', saved.key, ALGORITHM, false, ['sign']),
        extensions: [new x509.SubjectAlternativeNameExtension(names)],
      });
      const key = KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
      return { cert: `${cert.toString('pem')}\n`, key };
    },
  };
}
