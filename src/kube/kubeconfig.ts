import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
// The package's index would bring every generated API class into the bundle.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { parse } from 'yaml';
import { UserError } from '../base/errors.js';
import { readNamed } from '../support/files.js';

export { KubeConfig };

export interface KubeconfigChoice {
  kubeconfig?: string;
  context?: string;
}

/** As kubectl does: the flag, else `$KUBECONFIG`, else `~/.kube/config`, else the pod's account. */
export function loadKubeconfig({ kubeconfig, context }: KubeconfigChoice): KubeConfig {
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const defaults = listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  const files = kubeconfig === undefined ? defaults.filter(existsSync) : [kubeconfig];
  if (files.length === 0) return loadInCluster('pass --kubeconfig or set KUBECONFIG');

  // Lookups take the first entry with a name, so the first file wins.
  const configs = files.map(loadFile);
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
  return config;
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
    user?: { tokenFile?: string; 'auth-provider'?: unknown; exec?: { command: string } };
  }[];
}

function loadFile(file: string): KubeConfig {
  const text = readNamed('the kubeconfig', file);
  const folder = dirname(resolve(file));
  const config = new KubeConfig();
  try {
    const raw = (parse(text, { merge: true, logLevel: 'error' }) ?? {}) as RawKubeconfig;
    for (const { user } of raw.users ?? []) {
      // The library knows token files only as an auth provider, and leaves commands relative.
      if (user?.tokenFile) {
        user['auth-provider'] = { config: { tokenFile: resolve(folder, user.tokenFile) } };
      }
      if (user?.exec?.command.includes('/')) user.exec.command = resolve(folder, user.exec.command);
    }
    config.loadFromString(JSON.stringify(raw), { onInvalidEntry: 'filter' });
  } catch {
    // Parsers quote the line that they stumble on, which may be a credential.
    throw new UserError(`${file} is not a valid kubeconfig; "kubectl config view" shows why`);
  }
  config.makePathsAbsolute(folder);
  return config;
}
