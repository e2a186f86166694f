import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { ExecPlugin, type Credential, type ExecConfig } from './exec-plugin.js';
import type { OidcProvider } from './oidc.js';

/** The fields of a kubeconfig's user that client-node ignores, or handles unlike kubectl. */
export interface UserExtras {
  exec?: ExecConfig;
  oidc?: OidcProvider;
  as?: string;
  'as-uid'?: string;
  'as-groups'?: string[];
  'as-user-extra'?: Record<string, string[]>;
}

/** A KubeConfig that runs credential plugins, refreshes OIDC tokens and impersonates as kubectl does. */
export class KubectlConfig extends KubeConfig {
  #extras: UserExtras = {};
  #plugin: ExecPlugin | undefined;

  /** `pluginConfig` is the cluster's extension for a credential plugin. */
  use(extras: UserExtras, pluginConfig: unknown): void {
    this.#extras = extras;
    const describe = () => {
      const { server, caData, caFile, skipTLSVerify, tlsServerName, proxyUrl } =
        this.getCurrentCluster() ?? {};
      const ca = caData ?? (caFile && readFileSync(caFile, 'base64'));
      return {
        server,
        'certificate-authority-data': ca,
        'insecure-skip-tls-verify': skipTLSVerify,
        'tls-server-name': tlsServerName,
        'proxy-url': proxyUrl,
        config: pluginConfig,
      };
    };
    this.#plugin = extras.exec && new ExecPlugin(extras.exec, describe);
  }

  forgetCredentials(): void {
    this.#plugin?.forget();
  }

  override async applyToHTTPSOptions(options: RequestOptions): Promise<void> {
    const { token, clientCertificateData, clientKeyData }: Credential =
      (await (this.#plugin ?? this.#extras.oidc)?.credential()) ?? {};
    const {
      as: user,
      'as-uid': uid,
      'as-groups': groups,
      'as-user-extra': extra = {},
    } = this.#extras;
    const headers = {
      Authorization: token && `Bearer ${token}`,
      'Impersonate-User': user,
      'Impersonate-Uid': uid,
      'Impersonate-Group': groups,
      ...Object.fromEntries(
        Object.entries(extra).map(([name, values]) => [
          `Impersonate-Extra-${encodeURIComponent(name)}`,
          values,
        ]),
      ),
    };
    Object.assign(options, {
      cert: clientCertificateData || undefined,
      key: clientKeyData || undefined,
      headers: Object.fromEntries(Object.entries(headers).filter(([, value]) => value?.length)),
    });
    await super.applyToHTTPSOptions(options);
  }
}
