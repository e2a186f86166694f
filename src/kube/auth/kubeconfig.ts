import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
// The package's index would bring every generated API class into the bundle.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { parse } from 'yaml';
import { UserError } from '../../base/errors.js';
import type { Strings } from '../../base/objects.js';
import { readNamed } from '../../support/files.js';
import { isInPod, podNamespace } from './in-pod.js';
import { KubectlConfig, type UserExtras } from './kubectl-config.js';
import { OidcProvider } from './oidc.js';
import { proxyFor, withRemoteLookup } from '../client/proxy.js';

export { KubeConfig };

export interface KubeconfigChoice {
  kubeconfig?: string;
  context?: string;
  /** The user and the groups to act as. */
  as?: string;
  asGroup?: string[];
}

/**
 * Loads what kubectl would: `--kubeconfig`, else `$KUBECONFIG`, else `~/.kube/config`. If those
 * select no cluster, it loads the pod's ServiceAccount, whose files are under `root`.
 */
export function loadKubeconfig(choice: KubeconfigChoice, root = ''): KubeConfig {
  const { kubeconfig, context } = choice;
  if (choice.asGroup && !choice.as) throw new UserError('--as-group needs --as');
  const files = filesOf(kubeconfig);
  const where = files.join(', ');

  // Lookups take the first entry with a name, so the first file wins.
  const loaded = files.map(loadFile);
  const raws = loaded.map(({ raw }) => raw);
  const configs = loaded.map((each) => each.config);
  const currentContext = context ?? configs.find((each) => each.currentContext)?.currentContext;
  const chosen = raws
    .flatMap(({ contexts }) => contexts ?? [])
    .find((each) => each?.name === currentContext);
  if (currentContext && !chosen)
    throw new UserError(`${where || 'the kubeconfig'} has no context "${currentContext}"`);
  const namespace = chosen?.context?.namespace || podNamespace(root);

  if (!rawCluster(raws, chosen?.context?.cluster) && (files.length === 0 || isInPod(root))) {
    const account = loadInCluster('pass --kubeconfig or set KUBECONFIG', root);
    return kubectlConfigFor(account, [], { ...choice, namespace });
  }
  if (!currentContext) throw new UserError(`${where} has no current context; pass --context`);
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: configs.flatMap((each) => each.clusters),
    users: configs.flatMap((each) => each.users),
    contexts: configs.flatMap((each) => each.contexts),
    currentContext,
  });
  if (!config.getCurrentCluster()) {
    throw new UserError(`context "${currentContext}" names a cluster that ${where} doesn't have`);
  }
  return kubectlConfigFor(config, raws, { ...choice, namespace });
}

const rawCluster = (raws: RawKubeconfig[], wanted: string | undefined) =>
  raws.flatMap(({ clusters }) => clusters ?? []).find(({ name }) => name === wanted);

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
  { as, asGroup, namespace }: KubeconfigChoice & { namespace: string | undefined },
): KubectlConfig {
  const { cluster: clusterName, user: userName } =
    config.getContextObject(config.currentContext) ?? {};
  const cluster = currentCluster(config, raws.length === 0);
  // Over plain HTTP, as to `kubectl proxy`, kubectl sends no credentials.
  const isPlain = cluster.server.startsWith('http:');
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

  const extras: RawUser =
    raws.flatMap(({ users }) => users ?? []).find(({ name }) => name === userName)?.user ?? {};
  const { extensions } = rawCluster(raws, clusterName)?.cluster ?? {};
  const forPlugin = extensions?.find(
    ({ name }) => name === 'client.authentication.k8s.io/exec',
  )?.extension;
  // kubectl refreshes no token beside a fixed one, and runs no plugin beside a certificate either.
  const hasLogin = isPlain || Boolean(user.token || user.username || extras.tokenFile);
  const hasCertificate = Boolean(
    (user.certData || user.certFile) && (user.keyData || user.keyFile),
  );
  result.use(
    {
      ...extras,
      exec: hasLogin || hasCertificate ? undefined : extras.exec,
      oidc: hasLogin ? undefined : extras.oidc,
      ...(as && { as, 'as-groups': asGroup }),
    },
    forPlugin,
  );
  return result;
}

/** The current cluster, with the CA and the proxy that the environment gives. A pod's own has no proxy. */
function currentCluster(config: KubeConfig, isOwn: boolean) {
  const given = config.getCurrentCluster() ?? { name: '', server: '', skipTLSVerify: false };
  if (!URL.canParse(given.server))
    throw new UserError(`the server of the cluster "${given.name}" is not a URL`);
  const proxy = given.proxyUrl && withRemoteLookup(given.proxyUrl);
  return {
    ...given,
    skipTLSVerify: given.skipTLSVerify || given.server.startsWith('http:'),
    caFile: given.caFile ?? (given.caData ? undefined : process.env.SSL_CERT_FILE || undefined),
    proxyUrl: proxy || (isOwn ? undefined : proxyFor(given.server)),
  };
}

/** The pod's ServiceAccount. `advice` says what to do outside a pod. */
export function loadInCluster(advice: string, root = ''): KubeConfig {
  if (!process.env.KUBERNETES_SERVICE_HOST) {
    throw new UserError(`no kubeconfig, and not running in a cluster; ${advice}`);
  }
  const config = new KubeConfig();
  config.loadFromCluster(root);
  return config;
}

/** The namespace of the current context. */
export function defaultNamespace(config: KubeConfig): string {
  return config.getContextObject(config.currentContext)?.namespace || 'default';
}

interface RawUser extends UserExtras {
  token?: string;
  tokenFile?: string;
  'auth-provider'?: { name?: string; config?: Strings | null };
}

interface RawKubeconfig {
  contexts?: ({ name?: string; context?: { cluster?: string; namespace?: string } } | null)[];
  users?: { name?: string; user?: RawUser }[];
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
    for (const { name = '', user } of raw.users ?? []) {
      if (!user) continue;
      const provider = user['auth-provider'];
      const isOidc = provider?.name === 'oidc';
      user.oidc = isOidc ? new OidcProvider(file, name, provider.config ?? {}) : undefined;
      if (isOidc) user['auth-provider'] = undefined;
      // client-node supports a token file only as an auth provider, and doesn't resolve a plugin's
      // relative path. kubectl prefers the file to a token, if it exists.
      const tokenFile = user.tokenFile && resolve(folder, user.tokenFile);
      if (tokenFile && (!user.token || existsSync(tokenFile)))
        Object.assign(user, { token: undefined, 'auth-provider': { config: { tokenFile } } });
      if (user.exec?.command.includes('/')) user.exec.command = resolve(folder, user.exec.command);
    }
    config.loadFromString(JSON.stringify(raw), { onInvalidEntry: 'filter' });
  } catch {
    // Drop the parser's message: it quotes the bad line, which may hold a credential.
    throw new UserError(`${file} is not a valid kubeconfig; "kubectl config view" shows why`);
  }
  config.makePathsAbsolute(folder);
  return { config, raw };
}
