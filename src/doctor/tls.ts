import type { X509Certificate } from 'node:crypto';
import { formatTime } from '../base/duration.js';
import { certificatesIn, expiryOf, isSignedBy } from '../support/pem.js';
import { TlsSecret } from '../kube/tls-secret.js';
import { failed, ok, skipped, warning, type Finding } from './finding.js';
import type { Installation, Pod } from './installation.js';

const SOON_MS = 14 * 24 * 3_600_000;

const authoritiesOf = ({ webhook }: Installation) =>
  certificatesIn(atob(webhook?.clientConfig.caBundle ?? ''));

export function checkCa(installation: Installation): Finding {
  if (!installation.webhook) return skipped('no webhook is registered');
  const authorities = authoritiesOf(installation);
  const fix = caFix(installation);
  if (authorities.length === 0) return failed("the webhook's caBundle holds no certificate", fix);
  return byExpiry('the CA', Math.max(...authorities.map(expiryOf)), fix);
}

export async function checkCertificate(installation: Installation): Promise<Finding> {
  const { client, own, webhook } = installation;
  const service = webhook?.clientConfig.service;
  const name = (await installation.pods()).map(secretOf).find(Boolean);
  if (!service || !name) return skipped('no pod names a TLS Secret');

  const secret = `Secret ${own}/${name}`;
  const fix = isInjected(installation)
    ? `see why cert-manager has not issued it with: kubectl -n ${own} describe certificates`
    : `put a new pair in ${secret}; if confighash manages it, see: ${installation.logs}`;
  const chain = certificatesIn((await new TlsSecret(client, own, name).read()).current.cert);
  const [leaf] = chain;
  if (!leaf) return failed(`${secret} is absent or holds no certificate`, fix);
  const host = `${service.name}.${own}.svc`;
  // The API server's TLS client ignores the common name, so only SANs count.
  if (!leaf.checkHost(host, { subject: 'never' })) {
    return failed(`the certificate in ${secret} is not for ${host}`, fix);
  }
  if (!isTrusted(chain, authoritiesOf(installation))) {
    return failed(`the caBundle does not verify the certificate in ${secret}`, caFix(installation));
  }
  return byExpiry(`the certificate in ${secret}`, expiryOf(leaf), fix);
}

function isTrusted([first, ...rest]: X509Certificate[], authorities: X509Certificate[]): boolean {
  if (!first) return false;
  if (authorities.some((ca) => ca.raw.equals(first.raw) || isSignedBy(first, ca))) return true;
  return rest[0] !== undefined && isSignedBy(first, rest[0]) && isTrusted(rest, authorities);
}

function secretOf({ spec }: Pod): string | undefined {
  const args = spec?.containers?.flatMap((container) => container.args ?? []) ?? [];
  const managed = args.flatMap((arg) => /^--tls-managed-secret=(.+)/.exec(arg)?.[1] ?? []).at(-1);
  return managed ?? spec?.volumes?.find(({ name }) => name === 'tls')?.secret?.secretName;
}

const isInjected = ({ registration }: Installation) =>
  registration?.metadata?.annotations?.['cert-manager.io/inject-ca-from'] !== undefined;

function caFix(installation: Installation): string {
  return isInjected(installation)
    ? `check that cert-manager's cainjector runs, and see: kubectl -n ${installation.own} describe certificates`
    : `set tls.existingSecret.caBundle to the current CA; if confighash manages it, see: ${installation.logs}`;
}

function byExpiry(what: string, expires: number, fix: string): Finding {
  const [left, time] = [expires - Date.now(), formatTime(expires)];
  if (left <= 0) return failed(`${what} expired at ${time}`, fix);
  if (left < SOON_MS) return warning(`${what} expires at ${time}`, fix);
  return ok(`${what} is valid until ${time}`);
}
