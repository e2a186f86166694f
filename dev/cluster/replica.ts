import { fileURLToPath } from 'node:url';
import { hasStatus } from '../../src/kube/client/errors.js';
import { namespacePath } from '../../src/kube/client/paths.js';
import type { ControlPlane } from './control-plane.js';
import { freePort, type Daemon } from './process.js';

/** The built command. */
export const CONFIGHASH = fileURLToPath(new URL('../../dist/confighash.js', import.meta.url));
export const OWN_NAMESPACE = 'confighash-system';

export interface Ports {
  webhook: number;
  api: number;
  metrics: number;
}

export interface ReplicaOptions {
  args?: string[];
  /** The default may do anything. */
  kubeconfig?: string;
  /** To take the place of a replica that was stopped. */
  ports?: Ports;
  env?: NodeJS.ProcessEnv;
  /** The script to run in place of the built command. */
  command?: string;
}

/** One `confighash serve` process on loopback, with a certificate from the control plane's CA. */
export class Replica {
  private constructor(
    readonly daemon: Daemon,
    readonly ports: Ports,
    readonly files: { cert: string; key: string },
  ) {}

  /** Resolves when it is ready. Its own namespace is created if need be. */
  static async start(plane: ControlPlane, options: ReplicaOptions = {}): Promise<Replica> {
    const body = { metadata: { name: OWN_NAMESPACE } };
    await plane.client.request('POST', namespacePath(), { body }).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
    const ports = options.ports ?? {
      webhook: await freePort(),
      api: await freePort(),
      metrics: await freePort(),
    };
    const pair = await plane.authority.issue(['127.0.0.1', 'localhost']);
    const files = {
      cert: plane.write(`serving-${ports.webhook}.crt`, pair.cert),
      key: plane.write(`serving-${ports.webhook}.key`, pair.key),
    };
    const args = [
      options.command ?? CONFIGHASH,
      'serve',
      `--kubeconfig=${options.kubeconfig ?? plane.writeKubeconfig(`server-${ports.webhook}`, plane.serverToken)}`,
      `--namespace=${OWN_NAMESPACE}`,
      `--tls-cert-file=${files.cert}`,
      `--tls-key-file=${files.key}`,
      '--host=127.0.0.1',
      `--port=${ports.webhook}`,
      `--api-port=${ports.api}`,
      `--metrics-port=${ports.metrics}`,
      ...(options.args ?? []),
    ];
    const replica = new Replica(
      plane.spawn('confighash', process.execPath, args, options.env),
      ports,
      files,
    );
    await replica.daemon.until('ready confighash', async () => (await replica.probe('/readyz')).ok);
    return replica;
  }

  get webhookUrl(): string {
    return `https://127.0.0.1:${this.ports.webhook}/mutate`;
  }

  get apiUrl(): string {
    return `https://127.0.0.1:${this.ports.api}`;
  }

  probe(path: string): Promise<Response> {
    return fetch(`http://127.0.0.1:${this.ports.metrics}${path}`);
  }

  async metrics(): Promise<string> {
    return (await this.probe('/metrics')).text();
  }

  /** The sum of the series that start with `prefix`, such as `confighash_rolls_total`. */
  async metric(prefix: string): Promise<number> {
    const lines = (await this.metrics()).split('\n').filter((line) => line.startsWith(prefix));
    if (lines.length === 0) throw new Error(`there is no metric ${prefix}`);
    return lines.reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);
  }
}
