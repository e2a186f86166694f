import { spawn, type ChildProcess } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { sleep } from '../../src/support/time.js';

export interface RunResult {
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  input?: string | Buffer;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

/** Runs a program to its end. It sees no kubeconfig but one that `env` or its arguments name. */
export async function run(
  program: string,
  args: string[],
  options: RunOptions = {},
): Promise<RunResult> {
  // In a pod, an empty kubeconfig would select the cluster that the pod runs in.
  const noCluster = { KUBECONFIG: '/dev/null', KUBERNETES_SERVICE_HOST: '' };
  const env = { ...process.env, ...noCluster, ...options.env };
  const child = spawn(program, args, { env, cwd: options.cwd });
  const result: RunResult = { code: null, stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text: string) => (result.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text: string) => (result.stderr += text));
  child.stdin.on('error', () => undefined).end(options.input);
  [result.code] = (await once(child, 'close')) as [number | null];
  return result;
}

/** As `run`, but a failure throws. */
export async function mustRun(program: string, args: string[], options?: RunOptions) {
  const result = await run(program, args, options);
  if (result.code === 0) return result;
  throw new Error(
    `${program} ${args.join(' ')} exited with ${String(result.code)}:\n${result.stderr}${result.stdout}`,
  );
}

/** A long-running program. It dies with this process, even if this one is killed outright. */
export class Daemon {
  readonly exited: Promise<number | null>;
  readonly #child: ChildProcess;
  readonly #guard: ChildProcess;

  constructor(
    program: string,
    args: string[],
    private readonly logFile: string,
    env: NodeJS.ProcessEnv = {},
  ) {
    const log = openSync(logFile, 'a');
    const child = spawn(program, args, {
      stdio: ['ignore', log, log],
      env: { ...process.env, ...env },
    });
    closeSync(log);
    // The guard's input closes when this process ends, however it ends.
    const guard = spawn('sh', ['-c', 'read -r _ || kill -9 "$0"', String(child.pid)], {
      stdio: ['pipe', 'ignore', 'ignore'],
      detached: true,
    });
    guard.stdin.on('error', () => undefined);
    this.#child = child;
    this.#guard = guard;
    this.exited = once(child, 'exit').then(([code]) => {
      guard.stdin.end('\n');
      return code as number | null;
    });
  }

  get pid(): number {
    return this.#child.pid ?? 0;
  }

  /** Lets this process end while the program runs, which then ends with it. */
  unref(): void {
    for (const handle of [this.#child, this.#guard, this.#guard.stdin as Socket]) handle.unref();
  }

  get running(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** All that it has written to standard output and standard error. */
  output(): string {
    return readFileSync(this.logFile, 'utf8');
  }

  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    this.#child.kill(signal);
    return this.exited;
  }

  /** Waits for `check`, and fails at once with the program's last output if it exits. */
  async until(what: string, check: () => Promise<unknown>): Promise<void> {
    await waitFor(what, async () => !this.running || (await check()), 90_000);
    if (!this.running) throw new Error(`no ${what}:\n${this.output().slice(-2000)}`);
  }
}

/** Polls until `check` gives something truthy. What it throws counts as not yet. */
export async function waitFor<T>(what: string, check: () => T | Promise<T>, timeoutMs = 30_000) {
  const deadline = performance.now() + timeoutMs;
  for (let cause: unknown, pause = 20; ; pause = Math.min(pause * 1.3, 250)) {
    try {
      const value = await check();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) throw new Error(`timed out waiting for ${what}`, { cause });
    await sleep(pause);
  }
}

/** A free port below the ephemeral range, where outgoing connections can't take it meanwhile. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 32_000);
    const server = createServer().listen(port, '127.0.0.1');
    const free = await once(server, 'listening').then(
      () => true,
      () => false,
    );
    await new Promise((resolve) => server.close(resolve));
    if (free) return port;
  }
}
