import type { Plugin } from 'esbuild';

const KUBE_CONFIG = /@kubernetes[\\/]client-node[\\/]dist[\\/]config\.js$/;

const LEFT_OUT = `
  function leftOut() { throw new Error('the typed Kubernetes clients are not bundled'); }
  export { leftOut as Headers, leftOut as createConfiguration, leftOut as ServerConfiguration };`;

/**
 * Leaves client-node's generated API classes, and the node-fetch that they use, out of the bundle.
 * `KubeConfig` imports them only for `makeApiClient`, which confighash never calls, and they would
 * cost the server several MB. Every way of connecting and logging in is left as it is.
 */
export const leanClient: Plugin = {
  name: 'lean-client',
  setup(build) {
    build.onResolve({ filter: /^(?:node-fetch|\.\/gen\/index\.js)$/ }, ({ importer }) =>
      KUBE_CONFIG.test(importer) ? { path: 'typed-clients', namespace: 'left-out' } : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'left-out' }, () => ({ contents: LEFT_OUT }));
  },
};
