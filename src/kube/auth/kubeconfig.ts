import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
// The package's index would bring every generated API class into the bundle.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { parse } from 'yaml';
import { UserError } from '../../base/errors.js';
import { readNamed } from '../../support/files.js';
import { KubectlConfig, type UserExtras } from './kubectl-config.js';
import { proxyFor } from '../client/proxy.js';

export { KubeConfig };

export interface KubeconfigChoice {
  kubeconfig?: string;
  context?: string;
  /** The user and the groups to act as. */
  as?: string;
  asGroup?: string[];
}

/**
 * Loads what kubectl would: `--kubeconfig`, else `$KUBECONFIG`, else `~/.kube/config`, else the
 * pod's ServiceAccount.
 */
export function loadKubeconfig(choice: KubeconfigChoice): KubeConfig {
  const { kubeconfig, context } = choice;
  if (choice.asGroup && !choice.as) throw new UserError('--as-group needs --as');
  const files = filesOf(kubeconfig);
  if (files.length === 0)
    return kubectlConfigFor(loadInCluster('pass --kubeconfig or set KUBECONFIG'), [], choice);

  // Lookups take the first entry with a name, so the first file wins.
  const loaded = files.map(loadFile);
  const configs = loaded.map((each) => each.config);
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: configs.flatMap((each) => each.clusters),
    users: configs.flatMap((each) => each.users),
    contexts: configs.flatMap((each) => each.contexts),
    currentContext: context ?? configs.find((each) => each.currentContext)?.currentContext ?? '',
  });
  const { currentContext } = config;
  const where = files.join(', ');
  if (!currentContext) throw new UserError(`${where} has no current context; pass --context`);
  if (!config.getContextObject(currentContext)) {
    throw new UserError(`${where} has no context "${currentContext}"`);
  }
  if (!config.getCurrentCluster()) {
    throw new UserError(`context "${currentContext}" names a cluster that ${where} doesn't have`);
  }
  return kubectlConfigFor(
    config,
    loaded.map(({ raw }) => raw),
    choice,
  );
}

function filesOf(kubeconfig: string | undefined): string[] {
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const defaults = listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  return kubeconfig === undefined ? defaults.filter(existsSync) : [kubeconfig];
}

export const contextNames = ({ kubeconfig }: KubeconfigChoice) =>
  filesOf(kubeconfig).flatMap((file) => loadFile(file).config.contexts.map(({ name }) => name));

/**
 * Reduces a kubeconfig to its current context, and applies what kubectl would: `--as`, proxy
 * variables and `SSL_CERT_FILE`.
 */
function kubectlConfigFor(
  config: KubeConfig,
  raws: RawKubeconfig[],
  { as, asGroup }: KubeconfigChoice,
): KubectlConfig {
  const {
    cluster: clusterName,
    user: userName,
    namespace,
  } = config.getContextObject(config.currentContext) ?? {};
  const given = config.getCurrentCluster() ?? { name: '', server: '', skipTLSVerify: false };
  if (!URL.canParse(given.server))
    throw new UserError(`the server of the cluster "${given.name}" is not a URL`);
  // Over plain HTTP, as to `kubectl proxy`, kubectl sends no credentials.
  const isPlain = given.server.startsWith('http:');
  const cluster = {
    ...given,
    skipTLSVerify: given.skipTLSVerify || isPlain,
    caFile: given.caFile ?? (given.caData ? undefined : process.env.SSL_CERT_FILE || undefined),
    // With `socks5:`, kubectl has the proxy resolve host names. Node's agent calls that `socks5h:`.
    proxyUrl: (given.proxyUrl ?? (raws.length > 0 ? proxyFor(given.server) : undefined))?.replace(
      /^socks5:/,
      'socks5h:',
    ),
  };
  const user = {
    ...(isPlain ? {} : config.getCurrentUser()),
    name: 'user',
    exec: undefined,
    impersonateUser: undefined,
  };
  const result = new KubectlConfig();
  result.loadFromOptions({
    clusters: [cluster],
    users: [user],
    contexts: [{ name: config.currentContext, cluster: cluster.name, user: user.name, namespace }],
    currentContext: config.currentContext,
  });

  const extras =
    raws.flatMap(({ users }) => users ?? []).find(({ name }) => name === userName)?.user ?? {};
  const { extensions } =
    raws.flatMap(({ clusters }) => clusters ?? []).find(({ name }) => name === clusterName)
      ?.cluster ?? {};
  const forPlugin = extensions?.find(
    ({ name }) => name === 'client.authentication.k8s.io/exec',
  )?.extension;
  result.use(
    { ...extras, ...(isPlain && { exec: undefined }), ...(as && { as, 'as-groups': asGroup }) },
    forPlugin,
  );
  return result;
}

/** The pod's ServiceAccount. `advice` says what to do outside a pod. */
export function loadInCluster(advice: string): KubeConfig {
  if (!process.env.KUBERNETES_SERVICE_HOST) {
    throw new UserError(`no kubeconfig, and not running in a cluster; ${advice}`);
  }
  const config = new KubeConfig();
  config.loadFromCluster();
  return config;
}

/** The namespace of the current context. */
export function defaultNamespace(config: KubeConfig): string {
  return config.getContextObject(config.currentContext)?.namespace ?? 'default';
}

interface RawKubeconfig {
  users?: {
    name?: string;
    user?: UserExtras & { tokenFile?: string; 'auth-provider'?: unknown };
  }[];
  clusters?: {
    name?: string;
    cluster?: { extensions?: { name?: string; extension?: unknown }[] };
  }[];
}

function loadFile(file: string): { config: KubeConfig; raw: RawKubeconfig } {
  const text = readNamed('the kubeconfig', file);
  const folder = dirname(resolve(file));
  const config = new KubeConfig();
  let raw: RawKubeconfig;
  try {
    raw = (parse(text, { merge: true, logLevel: 'error' }) ?? {}) as RawKubeconfig;
    for (const { user } of raw.users ?? []) {
      // client-node supports a token file only as an auth provider, and doesn't resolve a plugin's
      // relative path.
      if (user?.tokenFile) {
        user['auth-provider'] = { config: { tokenFile: resolve(folder, user.tokenFile) } };
      }
      if (user?.exec?.command.includes('/')) user.exec.command = resolve(folder, user.exec.command);
    }
    config.loadFromString(JSON.stringify(raw), { onInvalidEntry: 'filter' });
  } catch {
    // Drop the parser's message: it quotes the bad line, which may hold a credential.
    throw new UserError(`${file} is not a valid kubeconfig; "kubectl config view" shows why`);
  }
  config.makePathsAbsolute(folder);
  return { config, raw };
}
