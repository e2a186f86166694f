import type { ServingCertificate } from '../../http/certificate.js';
import type { HttpsApp } from '../../http/server.js';
import type { KeyStore } from '../../kube/key.js';
import type { Namespaces } from '../../kube/namespaces.js';
import type { Runtime } from './runtime.js';

export interface ApiParts {
  certificate: ServingCertificate;
  keys: KeyStore;
  namespaces: Namespaces;
}

/** The hash API's server, not yet listening. Undefined with `--disable-api`. */
export async function createApi(runtime: Runtime, parts: ApiParts): Promise<HttpsApp | undefined> {
  const { options, settings, kubeconfig, log, metrics, watchTimeoutMs, draining } = runtime;
  if (options.disableApi) return undefined;
  const { createApiServer } = await import('../../api/server.js');
  return createApiServer({
    ...parts,
    settings,
    kubeconfig,
    log,
    watchTimeoutMs,
    draining,
    registry: metrics.registry,
    audiences: options.apiAudiences,
    reach: { own: options.namespace, only: options.namespaces },
  });
}
