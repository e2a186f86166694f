import { flag } from '../options.js';

export interface TlsOptions {
  tlsCertFile?: string;
  tlsKeyFile?: string;
  clientCaFile?: string;
}

export const TLS_FLAGS = [
  flag('--tls-cert-file <file>', 'the serving certificate, reloaded when it changes'),
  flag('--tls-key-file <file>', 'its private key'),
  flag('--client-ca-file <file>', 'admit only webhook clients with a certificate from this CA'),
];
