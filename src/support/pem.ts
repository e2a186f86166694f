import { createPrivateKey, X509Certificate } from 'node:crypto';

/** The certificates in a PEM bundle. Other blocks, and those that don't parse, are skipped. */
export function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.flatMap((block) => {
    try {
      return new X509Certificate(block);
    } catch {
      return [];
    }
  });
}

export const expiryOf = (certificate: X509Certificate) => Date.parse(certificate.validTo);

export const isSignedBy = (certificate: X509Certificate, authority: X509Certificate) =>
  certificate.checkIssued(authority) && certificate.verify(authority.publicKey);

export const dnsNamesOf = ({ subjectAltName = '' }: X509Certificate) =>
  subjectAltName.split(', ').flatMap((entry) => /^DNS:([-.*\w]+)$/.exec(entry)?.[1] ?? []);

/** A certificate and its private key, in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

/** Parses a pair's certificate, and throws unless the key belongs to it. */
export function leafOf({ cert, key }: KeyPair): X509Certificate {
  const leaf = new X509Certificate(cert);
  // OpenSSL's own check accepts a key of another type than the certificate's.
  if (leaf.checkPrivateKey(createPrivateKey(key))) return leaf;
  throw new Error('the key does not belong to the certificate');
}
