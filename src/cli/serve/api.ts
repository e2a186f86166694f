import type { ServingCertificate } from '../../http/certificate.js';
import { createHttpsApp, type HttpsApp } from '../../http/server.js';
import type { KeyStore } from '../../kube/key.js';
import type { Namespaces } from '../../kube/namespaces.js';
import type { Runtime } from './runtime.js';

export interface ApiParts {
  certificate: ServingCertificate;
  keys: KeyStore;
  namespaces: Namespaces;
}

/** The hash API's server, not yet listening. */
export function createApi(
  { draining, options }: Runtime,
  { certificate }: ApiParts,
): Promise<HttpsApp | undefined> {
  if (options.disableApi) return Promise.resolve(undefined);
  return Promise.resolve(createHttpsApp({ certificate, draining }));
}
