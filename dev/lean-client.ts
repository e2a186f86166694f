import type { Plugin } from 'esbuild';

const KUBE_CONFIG = /@kubernetes[\\/]client-node[\\/]dist[\\/]config\.js$/;

const LEFT_OUT = `
  function leftOut() { throw new Error('the typed Kubernetes clients are not bundled'); }
  export { leftOut as Headers, leftOut as createConfiguration, leftOut as ServerConfiguration };`;

/**
 * `KubeConfig` imports every generated model and node-fetch, for typed clients that confighash never
 * makes. They are more than half of what a command must compile before its first request.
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
