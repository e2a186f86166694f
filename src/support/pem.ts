import { X509Certificate } from 'node:crypto';

/** The certificates in a PEM bundle. Whatever else it holds is passed over. */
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
