import type { RequestOptions } from 'node:https';
import { rootCertificates } from 'node:tls';
import { messageOf, UserError } from '../base/errors.js';
import { at } from '../base/json.js';
import { KubeClient } from '../kube/client/client.js';
import { unlessForbidden } from '../kube/client/errors.js';
import {
  defaultNamespace,
  KubeConfig,
  loadKubeconfig,
  type KubeconfigChoice,
} from '../kube/auth/kubeconfig.js';
import { listWebhookConfigurations } from '../kube/webhook-configuration.js';
import { readNamed } from '../support/files.js';

export interface CredentialOptions extends KubeconfigChoice {
  server: string;
  tokenFile?: string;
  caFile?: string;
}

/** Builds a kubeconfig for the hash API, with the given token or else the user's kubeconfig's. */
export async function hashApiAccess(options: CredentialOptions) {
  const { server, tokenFile, caFile } = options;
  if (!/^https:\/\//i.test(server) || !URL.canParse(server)) {
    throw new UserError('--server must be an https:// URL');
  }
  if (options.as)
    throw new UserError(
      "the hash API does not impersonate; leave out --as, and pass that user's token",
    );
  const isChosen = (options.kubeconfig ?? options.context) !== undefined;
  const given = tokenFile
    ? readNamed('--token-file', tokenFile)
    : isChosen
      ? undefined
      : process.env.CONFIGHASH_TOKEN || undefined;
  const cluster = given === undefined ? await fromKubeconfig(options) : undefined;
  const token = (given ?? cluster?.token)?.trim();
  if (!token) throw new UserError(`no token; ${ADVICE}`);
  if (!/^[!-~]+$/.test(token)) throw new UserError('the token must be one word of ASCII');

  const ca = caFile ? readNamed('--ca-file', caFile) : await cluster?.authorities();
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'api', server, caData: ca && Buffer.from(ca).toString('base64'), skipTLSVerify: false },
    { name: 'caller', token },
  );
  return { config, namespace: cluster?.namespace ?? 'default' };
}

const ADVICE = 'pass --token-file, set CONFIGHASH_TOKEN, or use a kubeconfig with a token';

async function fromKubeconfig(choice: KubeconfigChoice) {
  const request: RequestOptions = {};
  let config: KubeConfig;
  try {
    config = loadKubeconfig(choice);
  } catch (error) {
    throw new UserError(`no token (${messageOf(error)}); ${ADVICE}`);
  }
  await config.applyToHTTPSOptions(request);
  const token = /^Bearer (.*)/s.exec(
    (at(request.headers, 'Authorization') as string | undefined) ?? '',
  )?.[1];
  if (!token && request.cert) {
    throw new UserError(
      `no token: the kubeconfig has a client certificate, which only the API server can check; set CONFIGHASH_TOKEN to the output of "kubectl create token ACCOUNT"`,
    );
  }
  /**
   * The CAs to trust: the webhook's caBundle, since the hash API serves the same certificate, and
   * the public roots, in case an ingress is in between.
   */
  async function authorities(): Promise<string> {
    const client = new KubeClient(config);
    const found = await listWebhookConfigurations(client).catch(unlessForbidden);
    client.close();
    const bundles = (found ?? []).map(({ webhooks }) =>
      atob(webhooks?.[0]?.clientConfig.caBundle ?? ''),
    );
    return [...bundles, ...rootCertificates].join('\n');
  }
  return { token, authorities, namespace: defaultNamespace(config) };
}
