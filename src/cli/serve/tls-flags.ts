import { InvalidArgumentError } from 'commander';
import { parseDuration } from '../../stamping/duration.js';
import { isObjectName } from '../../stamping/names.js';
import { flag, listOf, objectName } from '../options.js';

export interface TlsOptions {
  tlsCertFile?: string;
  tlsKeyFile?: string;
  tlsManagedSecret?: string;
  tlsDnsNames: string[];
  /** In milliseconds. */
  tlsDuration: number;
  webhookConfiguration: string;
  clientCaFile?: string;
}

function dnsName(text: string): string {
  if (isObjectName(text)) return text;
  throw new InvalidArgumentError('Use lower-case DNS names, such as confighash.example.svc.');
}

function lifetime(text: string): number {
  const ms = parseDuration(text);
  if (ms !== undefined && ms >= 30_000) return ms;
  throw new InvalidArgumentError('Use a duration from 30s to a year, such as 2160h.');
}

export const TLS_FLAGS = [
  flag('--tls-cert-file <file>', 'the serving certificate, reloaded when it changes'),
  flag('--tls-key-file <file>', 'its private key'),
  flag(
    '--tls-managed-secret <name>',
    'in place of files, issue and renew a certificate in this Secret',
    objectName,
  ).conflicts(['tlsCertFile', 'tlsKeyFile']),
  flag('--tls-dns-names <names>', 'the names on a managed certificate', listOf(dnsName), ''),
  flag('--tls-duration <duration>', 'the lifetime of a managed certificate', lifetime, '8760h'),
  flag(
    '--webhook-configuration <name>',
    "the MutatingWebhookConfiguration that gets a managed certificate's CA",
    objectName,
    'confighash',
  ),
  flag('--client-ca-file <file>', 'admit only webhook clients with a certificate from this CA'),
];
