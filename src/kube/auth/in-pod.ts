import { existsSync, readFileSync } from 'node:fs';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Whether this is a pod with a ServiceAccount token, by kubectl's test. `root` prefixes the pod's paths. */
export const isInPod = (root: string) =>
  Boolean(process.env.KUBERNETES_SERVICE_HOST && process.env.KUBERNETES_SERVICE_PORT) &&
  existsSync(`${root}${ACCOUNT}/token`);

/** The namespace that kubectl uses in a pod if its context has none, whichever cluster that names. */
export function podNamespace(root: string): string | undefined {
  if (!isInPod(root)) return undefined;
  const file = `${root}${ACCOUNT}/namespace`;
  return (
    process.env.POD_NAMESPACE || (existsSync(file) ? readFileSync(file, 'utf8').trim() : undefined)
  );
}
