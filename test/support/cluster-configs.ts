import { stringify } from 'yaml';
import { secret } from './objects.js';

/** Builders for cluster Secrets, with every field that Argo CD and kubectl know, and some more. */

const ARGOCD_LABEL = { 'argocd.argoproj.io/secret-type': 'cluster' };
export const MARKED = { 'confighash.dev/cluster': 'true' };

export const argoConfig = () => ({
  username: 'admin',
  password: 'hunter2',
  bearerToken: 'token-1',
  tlsClientConfig: {
    insecure: false,
    serverName: 'api.internal',
    certData: 'Y2VydA==',
    keyData: 'a2V5',
    caData: 'Y2E=',
  },
  awsAuthConfig: { clusterName: 'prod', roleARN: 'arn:aws:iam::1:role/a', profile: 'ops' },
  execProviderConfig: {
    command: 'login',
    args: ['--secret', 's3'],
    env: { KEY: 'v' },
    apiVersion: 'client.authentication.k8s.io/v1',
    installHint: 'hint',
  },
  disableCompression: true,
  proxyUrl: 'http://user:pass@proxy.example.com',
  unknown: { retries: 3 },
});

export const argoSecret = (name, config = argoConfig(), data = {}, metadata = {}) =>
  secret(
    name,
    {
      name: 'prod',
      server: 'https://prod.example.com:6443',
      config: typeof config === 'string' ? config : JSON.stringify(config),
      ...data,
    },
    { labels: ARGOCD_LABEL, ...metadata },
  );

export const kubeCluster = () => ({
  server: 'https://prod.example.com:6443',
  'certificate-authority-data': 'Y2E=',
  'tls-server-name': 'api.internal',
  'insecure-skip-tls-verify': false,
  'proxy-url': 'http://user:pass@proxy.example.com',
  extensions: [{ name: 'vendor', extension: { note: 'two\nlines\n' } }],
  unknown: 3,
});

export const kubeUser = () => ({
  token: 'token-1',
  tokenFile: '/var/run/token',
  'client-certificate-data': 'Y2VydA==',
  'client-key-data': 'a2V5',
  username: 'admin',
  password: 'hunter2',
  as: 'deployer',
  'auth-provider': { name: 'oidc', config: { 'refresh-token': 'r' } },
  exec: { command: 'login', args: ['--secret', 's3'], env: [{ name: 'KEY', value: 'v' }] },
  unknown: 'u',
});

export const kubeconfig = ({ cluster = kubeCluster(), user = kubeUser(), ...context } = {}) => ({
  apiVersion: 'v1',
  kind: 'Config',
  'current-context': 'prod',
  contexts: [
    { name: 'other', context: { cluster: 'other', user: 'other' } },
    { name: 'prod', context: { cluster: 'prod', user: 'admin', ...context } },
  ],
  clusters: [
    { name: 'other', cluster: { server: 'https://other.example.com' } },
    { name: 'prod', cluster },
  ],
  users: [
    { name: 'other', user: { token: 'other' } },
    { name: 'admin', user },
  ],
});

export const kubeSecret = (name, config = kubeconfig(), key = 'value', labels = MARKED) => {
  const isText = typeof config === 'string' || Buffer.isBuffer(config);
  return secret(name, { [key]: isText ? config : stringify(config) }, { labels });
};

/** The path of every scalar. */
export const leavesOf = (value, path = []) =>
  typeof value === 'object'
    ? Object.entries(value).flatMap(([key, each]) => leavesOf(each, [...path, key]))
    : [path];

/** A copy with one scalar replaced by what `change` makes of it. */
export function changed(value, [key, ...rest], change = different) {
  if (key === undefined) return change(value);
  const copy = Array.isArray(value) ? [...value] : { ...value };
  return Object.assign(copy, { [key]: changed(value[key], rest, change) });
}

const different = (value) => (typeof value === 'boolean' ? !value : value + 1);

/** Ten levels of ten aliases: ten billion nodes. */
export const ALIAS_BOMB = Array.from({ length: 10 }, (_, level) => {
  const items = Array(10).fill(level === 0 ? 'x' : `*a${level - 1}`);
  return `a${level}: &a${level} [${items.join(',')}]\n`;
}).join('');
