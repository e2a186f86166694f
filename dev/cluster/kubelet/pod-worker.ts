import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { contentOf, envOf, filesOf, type GetSource, type Values } from './config.js';
import type { ContainerStart, Outcome } from './runtime.js';
import { podStatus, type PodState } from './status.js';
import type { Container, ContainerStatus, Pod, PodStatus } from './types.js';

/** How often a container that lacks a source tries again. */
const RETRY_MS = 300;

/** What a pod's worker needs from its kubelet. */
export interface PodHost {
  get: GetSource;
  start(started: ContainerStart): Outcome | Promise<Outcome>;
  /** Waits out the back-off of a container that has been restarted this often. */
  backOff(restarts: number, signal: AbortSignal): Promise<void>;
  writeStatus(status: PodStatus): Promise<unknown>;
}

/** Takes one pod from its volumes, through its containers and their restarts, to its end. */
export class PodWorker {
  readonly #state: PodState;
  readonly #volumes = new Map<string, Values>();
  /** Emits a container's name, with an exit code, to end its process. */
  readonly #exits = new EventEmitter();
  readonly #stopped = new AbortController();
  #status: PodStatus;
  #writing: Promise<unknown> = Promise.resolve();
  #written = '';

  constructor(
    private readonly pod: Pod,
    private readonly host: PodHost,
  ) {
    const { initContainers = [], containers = [] } = pod.spec ?? {};
    const reason = initContainers.length > 0 ? 'PodInitializing' : 'ContainerCreating';
    const waiting = ({ name, image = '' }: Container): ContainerStatus => ({
      ...{ name, image, imageID: '', ready: false, started: false, restartCount: 0 },
      state: { waiting: { reason } },
    });
    this.#status = pod.status ?? {};
    this.#state = {
      startTime: new Date(),
      hasSandbox: false,
      isInitialized: initContainers.length === 0,
      hasEnded: false,
      initContainers: initContainers.map(waiting),
      containers: containers.map(waiting),
    };
  }

  /** Runs the pod until it ends by itself. Rejects if it is stopped first. */
  async run(): Promise<void> {
    const { signal } = this.#stopped;
    const { initContainers = [], containers = [] } = this.pod.spec ?? {};
    while (!(await this.#mount())) {
      void this.#report();
      await sleep(RETRY_MS, undefined, { signal });
    }
    this.#state.hasSandbox = true;
    for (const container of initContainers) {
      // A sidecar is an init container that keeps running beside the others.
      if (container.restartPolicy === 'Always') this.#keepRunning(container).catch(() => undefined);
      else if ((await this.#keepRunning(container, true)) !== 0) return this.shutDown();
    }
    this.#state.isInitialized = true;
    await Promise.all(containers.map((container) => this.#keepRunning(container)));
    await this.shutDown();
  }

  /** Ends the process of a running container, by default the pod's first. */
  exit(code: number, name = this.pod.spec?.containers[0]?.name ?? ''): void {
    if (!this.#exits.emit(name, code)) throw new Error(`the container ${name} is not running`);
  }

  /** The files that a container would see now. */
  async files(container: Container): Promise<Values> {
    await this.#mount();
    return filesOf(container, this.#volumes);
  }

  /** No container starts or exits after this. */
  stop(): void {
    this.#stopped.abort();
  }

  /** Ends every container, and reports the pod's last phase. */
  async shutDown(): Promise<void> {
    this.stop();
    for (const status of [...this.#state.initContainers, ...this.#state.containers]) {
      if (status.state?.running) terminate(status, 0);
    }
    Object.assign(this.#state, { hasEnded: true, hasSandbox: false });
    await this.#report();
  }

  /**
   * Brings the volumes that some container mounts up to date, and tells whether all are mounted.
   * One whose source has gone keeps the files that it had.
   */
  async #mount(): Promise<boolean> {
    const { volumes = [], initContainers = [], containers = [] } = this.pod.spec ?? {};
    const mounts = [...initContainers, ...containers].flatMap((each) => each.volumeMounts ?? []);
    const used = volumes.filter(({ name }) => mounts.some((mount) => mount.name === name));
    for (const volume of used) {
      const content = await contentOf(this.host.get, volume).catch(() => undefined);
      if (content) this.#volumes.set(volume.name, content);
    }
    return this.#volumes.size === used.length;
  }

  /** Starts a container as often as the pod's restart policy asks, and gives its last exit code. */
  async #keepRunning(container: Container, isInit = false): Promise<number> {
    const all = [...this.#state.initContainers, ...this.#state.containers];
    const status = all.find(({ name }) => name === container.name) as ContainerStatus;
    const policy = container.restartPolicy ?? this.pod.spec?.restartPolicy;
    for (let restarts = 0; ; restarts++) {
      const started = await this.#create(container, status);
      status.restartCount = restarts;
      const code = await this.#execute(started, status, isInit);
      terminate(status, code);
      status.ready = isInit && code === 0;
      if (policy === 'Never' || (code === 0 && (isInit || policy === 'OnFailure'))) return code;
      // The first restart comes at once.
      if (restarts > 0) {
        enter(status, { waiting: { reason: 'CrashLoopBackOff' } });
        void this.#report();
        await this.host.backOff(restarts, this.#stopped.signal);
      }
    }
  }

  /** Reads a container's config afresh, and waits for as long as a required variable is missing. */
  async #create(container: Container, status: ContainerStatus): Promise<ContainerStart> {
    const { pod } = this;
    const { signal } = this.#stopped;
    for (;;) {
      try {
        const env = await envOf(this.host.get, pod, container);
        const files = await this.files(container);
        signal.throwIfAborted();
        return { pod, container, env, files };
      } catch (error) {
        signal.throwIfAborted();
        const { message } = error as Error;
        enter(status, { waiting: { reason: 'CreateContainerConfigError', message } });
        void this.#report();
        await sleep(RETRY_MS, undefined, { signal });
      }
    }
  }

  /** Runs a container's process, and gives its exit code. An init container that works exits with 0. */
  async #execute(started: ContainerStart, status: ContainerStatus, isInit: boolean) {
    const { signal } = this.#stopped;
    const running = { startedAt: new Date() };
    enter(status, { running });
    const exited = once(this.#exits, status.name, { signal }) as Promise<[number]>;
    void this.#report();
    void Promise.resolve(this.host.start(started)).then((outcome) => {
      if (status.state?.running !== running || signal.aborted || outcome === 'hang') return;
      if (outcome === 'crash' || isInit) this.exit(outcome === 'crash' ? 1 : 0, status.name);
      else status.ready = true;
      void this.#report();
    });
    return (await exited)[0];
  }

  /** Writes the newest status. Changes that follow each other at once make one write. */
  #report(): Promise<unknown> {
    return (this.#writing = this.#writing.then(async () => {
      await sleep(0);
      this.#status = structuredClone(podStatus(this.#state, this.#status, new Date()));
      const text = JSON.stringify(this.#status);
      if (text !== this.#written) await this.host.writeStatus(this.#status);
      this.#written = text;
    }));
  }
}

/** Moves a container to another state. A run that has ended becomes its `lastState`. */
function enter(status: ContainerStatus, state: NonNullable<ContainerStatus['state']>): void {
  if (status.state?.terminated) status.lastState = status.state;
  Object.assign(status, { state, ready: false, started: state.running !== undefined });
}

function terminate(status: ContainerStatus, exitCode: number): void {
  const reason = exitCode === 0 ? 'Completed' : 'Error';
  const startedAt = status.state?.running?.startedAt;
  enter(status, { terminated: { exitCode, reason, startedAt, finishedAt: new Date() } });
}
