import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import * as v from 'valibot';
import { codeOf, UserError } from '../../base/errors.js';
import { parseAs } from '../../base/format.js';

/** A kubeconfig user's `exec`. */
export interface ExecConfig {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: string;
  provideClusterInfo?: boolean;
}

const ExecCredential = v.object({
  status: v.object({
    token: v.nullish(v.string()),
    clientCertificateData: v.nullish(v.string()),
    clientKeyData: v.nullish(v.string()),
    expirationTimestamp: v.nullish(v.string()),
  }),
});
export type Credential = v.InferOutput<typeof ExecCredential>['status'];

/**
 * Runs a credential plugin as kubectl does. client-node's own code hides the plugin's prompts, and
 * doesn't set `KUBERNETES_EXEC_INFO`.
 */
export class ExecPlugin {
  #credential: Promise<Credential> | undefined;

  /** `cluster` describes the cluster, for a plugin that sets `provideClusterInfo`. */
  constructor(
    private readonly config: ExecConfig,
    private readonly cluster: () => object,
  ) {}

  async credential(): Promise<Credential> {
    const kept = await this.#credential?.catch(() => undefined);
    if (kept && !(Date.parse(kept.expirationTimestamp ?? '') <= Date.now())) return kept;
    return (this.#credential = this.#run());
  }

  /** Drops the cached credential after a 401, even if it has not expired. */
  forget(): void {
    this.#credential = undefined;
  }

  async #run(): Promise<Credential> {
    const { apiVersion, command, args, env, installHint, interactiveMode, provideClusterInfo } =
      this.config;
    const interactive =
      interactiveMode !== 'Never' && (process.stdin.isTTY as boolean | undefined) === true;
    if (interactiveMode === 'Always' && !interactive)
      throw new UserError(`the kubeconfig's plugin ${command} needs a terminal on standard input`);
    const info = {
      apiVersion,
      kind: 'ExecCredential',
      spec: { interactive, cluster: provideClusterInfo ? this.cluster() : undefined },
    };
    const child = spawn(command, args ?? [], {
      env: {
        ...process.env,
        ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify(info),
      },
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    });
    const [output] = await Promise.all([text(child.stdout), once(child, 'close')]).catch(
      (error: unknown) => {
        const cause =
          codeOf(error) === 'ENOENT'
            ? `is not installed${installHint ? `: ${installHint.replace(/\s+/g, ' ').trim()}` : ''}`
            : `cannot be run: ${codeOf(error)}`;
        throw new UserError(`the kubeconfig's plugin ${command} ${cause}`);
      },
    );
    if (child.exitCode !== 0)
      throw new UserError(
        `the kubeconfig's plugin ${command} failed with ${child.signalCode ?? `exit code ${String(child.exitCode)}`}`,
      );
    const { status } = parseAs(ExecCredential, output) ?? {};
    if (!status?.clientCertificateData !== !status?.clientKeyData)
      throw new UserError(
        `the kubeconfig's plugin ${command} printed a certificate or a key, but not both`,
      );
    if (status?.token || status?.clientCertificateData) return status;
    throw new UserError(
      `the kubeconfig's plugin ${command} printed no ExecCredential with a token or a certificate`,
    );
  }
}
