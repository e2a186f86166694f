import type { Plugin } from 'esbuild';

const KUBE_CONFIG = /@kubernetes[\\/]client-node[\\/]dist[\\/]config\.js$/;

const LEFT_OUT = `
  function leftOut() { throw new Error('the typed Kubernetes clients are not bundled'); }
  export { leftOut as Headers, leftOut as createConfiguration, leftOut as ServerConfiguration };`;

/** A required module runs on first use, and few kubeconfigs name a SOCKS proxy. */
const LAZY_SOCKS = `
  export function SocksProxyAgent(...args) {
    return new (require('socks-proxy-agent').SocksProxyAgent)(...args);
  }`;

/**
 * `KubeConfig` imports every generated model and node-fetch, for typed clients that confighash never
 * makes. They are more than half of what a command must compile before its first request, and
 * node-fetch loads `punycode`, for which Node 22 and later print a deprecation warning.
 */
export const leanClient: Plugin = {
  name: 'lean-client',
  setup(build) {
    // An import of a built-in module runs all its lazy getters, which load undici and WebCrypto.
    build.onResolve({ filter: /^node:(?:crypto|http|util|v8)$/ }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'required', sideEffects: false } : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: `module.exports = require('${path}');`,
    }));
    build.onResolve({ filter: /^(?:node-fetch|\.\/gen\/index\.js)$/ }, ({ importer }) =>
      KUBE_CONFIG.test(importer) ? { path: 'typed-clients', namespace: 'left-out' } : undefined,
    );
    build.onResolve({ filter: /^socks-proxy-agent$/ }, ({ importer, resolveDir }) =>
      KUBE_CONFIG.test(importer)
        ? { path: 'socks', namespace: 'lazy-socks', pluginData: resolveDir }
        : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'lazy-socks' }, ({ pluginData }) => ({
      contents: LAZY_SOCKS,
      resolveDir: pluginData as string,
    }));
    build.onLoad({ filter: /./, namespace: 'left-out' }, () => ({ contents: LEFT_OUT }));
  },
};
