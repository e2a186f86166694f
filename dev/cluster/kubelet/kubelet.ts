import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient, RequestOptions } from '../../../src/kube/client/client.js';
import { hasStatus } from '../../../src/kube/client/errors.js';
import { resourcePath } from '../../../src/kube/client/paths.js';
import type { Source, Values } from './config.js';
import { PodWorker } from './pod-worker.js';
import { outcomeByValues, type ContainerStart, type Runtime } from './runtime.js';
import type { Container, Pod } from './types.js';

/** A real kubelet waits this long before a container's second restart. */
export const REAL_BACK_OFF_MS = 10_000;
const RETRY_MS = 200;

export interface KubeletOptions extends Runtime {
  /** Whose pods it runs. By default those of every namespace. */
  namespace?: string;
  /** How many Nodes there are, which is how many pods a DaemonSet gets. By default one. */
  nodes?: number;
  /** The pause before a container's second restart. It doubles for each of the next three. */
  backOffMs?: number;
}

/**
 * Plays the scheduler and the kubelet beside a real controller manager. It binds each pod, reads its
 * ConfigMaps and Secrets, and writes the status that a kubelet would. No container really runs.
 */
export class Kubelet {
  /** Every start of a container so far, oldest first. */
  readonly starts: ContainerStart[] = [];
  /** A container that has been restarted this often stays in back-off until this is raised. */
  restartLimit = Infinity;
  readonly #workers = new Map<string | undefined, PodWorker>();
  readonly #terminating = new Set<string | undefined>();
  readonly #stopped = new AbortController();

  private constructor(
    private readonly client: KubeClient,
    private readonly options: KubeletOptions,
  ) {}

  /** Creates the Nodes if need be. Several kubelets can share them, each for its own namespace. */
  static async start(client: KubeClient, options: KubeletOptions = {}): Promise<Kubelet> {
    const kubelet = new Kubelet(client, options);
    for (let index = 0; index < (options.nodes ?? 1); index++) {
      const name = `node-${index}`;
      await kubelet.#write('POST', resourcePath('v1', 'nodes'), { body: { metadata: { name } } });
      // A new Node is tainted as not ready, which keeps DaemonSets away.
      await kubelet.#write('PATCH', resourcePath('v1', 'nodes', undefined, name), {
        contentType: 'application/merge-patch+json',
        body: { spec: { taints: null } },
      });
    }
    void kubelet.#follow();
    return kubelet;
  }

  /** What a container, by default the pod's first, read when it last started. */
  lastStart({ metadata, spec }: Pod, name = spec?.containers[0]?.name) {
    return this.starts.findLast(
      ({ pod, container }) => pod.metadata?.uid === metadata?.uid && container.name === name,
    );
  }

  /** Kills a container, as a liveness probe would. It reads its config again as it restarts. */
  restart(pod: Pod, container?: string): void {
    this.#workerOf(pod).exit(137, container);
  }

  /** Lets a container exit with 0, as that of a Job does. */
  complete(pod: Pod, container?: string): void {
    this.#workerOf(pod).exit(0, container);
  }

  /** The files that a container sees once its volumes are up to date. */
  files(pod: Pod, container: Container): Promise<Values> {
    return this.#workerOf(pod).files(container);
  }

  /** Leaves every pod as it is. */
  stop(): void {
    this.#stopped.abort();
    for (const worker of this.#workers.values()) worker.stop();
  }

  #workerOf({ metadata }: Pod): PodWorker {
    const worker = this.#workers.get(metadata?.uid);
    if (!worker) throw new Error(`the kubelet does not run the pod ${metadata?.name ?? ''}`);
    return worker;
  }

  async #follow(): Promise<void> {
    const { signal } = this.#stopped;
    const path = resourcePath('v1', 'pods', this.options.namespace);
    while (!signal.aborted) {
      try {
        const { items, metadata } = await this.client.list<Pod>(path, { signal });
        for (const pod of items) this.#observe(pod);
        const query = { resourceVersion: metadata.resourceVersion };
        const events = this.client.watch<Pod>(path, { query, signal, timeoutMs: 3_600_000 });
        for await (const { type, object } of events) {
          if (type === 'DELETED') this.#terminate(object);
          else this.#observe(object);
        }
      } catch {
        await sleep(RETRY_MS);
      }
    }
  }

  #observe(pod: Pod): void {
    if (pod.metadata?.deletionTimestamp) this.#terminate(pod);
    else if (this.#workers.has(pod.metadata?.uid)) this.#reopen(pod);
    else if (!this.#stopped.signal.aborted) this.#run(pod);
  }

  /** A controller that closes a readiness gate marks the pod unready, and leaves it to the kubelet to undo. */
  #reopen(pod: Pod): void {
    const gates = (pod.spec?.readinessGates ?? []).map(({ conditionType }) => conditionType);
    const holds = (type: string) =>
      pod.status?.conditions?.some((each) => each.type === type && each.status === 'True');
    if (gates.length === 0 || holds('Ready') || ![...gates, 'ContainersReady'].every(holds)) return;
    const ready = { type: 'Ready', status: 'True', lastTransitionTime: new Date().toISOString() };
    void this.#write('PATCH', `${pathOf(pod)}/status`, {
      contentType: 'application/strategic-merge-patch+json',
      body: {
        metadata: { resourceVersion: pod.metadata?.resourceVersion },
        status: { conditions: [{ ...ready, reason: null, message: null }] },
      },
    });
  }

  #run(pod: Pod): void {
    const { namespace, uid } = pod.metadata ?? {};
    const worker = new PodWorker(pod, {
      get: (resource, name) =>
        this.client.get<Source>(resourcePath('v1', resource, namespace, name)),
      start: (started) => {
        this.starts.push(started);
        return (this.options.start ?? outcomeByValues)(started);
      },
      backOff: (restarts, signal) => this.#backOff(restarts, signal),
      // The UID keeps a late write away from a StatefulSet's next pod of the same name.
      writeStatus: (status) =>
        this.#write('PATCH', `${pathOf(pod)}/status`, {
          contentType: 'application/strategic-merge-patch+json',
          body: { metadata: { uid }, status },
        }),
    });
    this.#workers.set(uid, worker);
    this.#bind(pod)
      .then(() => worker.run())
      .catch((error: unknown) => {
        if ((error as Error).name !== 'AbortError') throw error;
      });
  }

  /** A DaemonSet's pod names its Node in an affinity. All others go to the first. */
  async #bind(pod: Pod): Promise<void> {
    if (pod.spec?.nodeName) return;
    const required =
      pod.spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
    const node = required?.nodeSelectorTerms[0]?.matchFields?.[0]?.values?.[0] ?? 'node-0';
    const { name, uid } = pod.metadata ?? {};
    const body = { metadata: { name, uid }, target: { kind: 'Node', name: node } };
    await this.#write('POST', `${pathOf(pod)}/binding`, { body });
  }

  async #backOff(restarts: number, signal: AbortSignal): Promise<void> {
    const { backOffMs = 250 } = this.options;
    await sleep(backOffMs * 2 ** Math.min(restarts - 1, 3), undefined, { signal });
    while (restarts >= this.restartLimit) await sleep(RETRY_MS, undefined, { signal });
  }

  /** The API server keeps a deleted pod that has a Node until the kubelet has stopped it. */
  #terminate(pod: Pod): void {
    const uid = pod.metadata?.uid;
    if (this.#terminating.has(uid)) return;
    this.#terminating.add(uid);
    const worker = this.#workers.get(uid);
    worker?.stop();
    void (async () => {
      await this.options.stop?.(pod);
      await worker?.shutDown();
      const body = { gracePeriodSeconds: 0, preconditions: { uid } };
      await this.#write('DELETE', pathOf(pod), { body });
    })();
  }

  /** Writes through outages of the API server, unless the object is gone, replaced or there already. */
  async #write(method: string, path: string, options: RequestOptions): Promise<void> {
    while (!this.#stopped.signal.aborted) {
      try {
        await this.client.request(method, path, options);
        return;
      } catch (error) {
        if (hasStatus(error, 404) || hasStatus(error, 409)) return;
        // A patch for another UID counts as invalid. Any other invalid write is a fault in this code.
        if (hasStatus(error, 422)) {
          if (error.message.includes('metadata.uid')) return;
          throw error;
        }
        await sleep(RETRY_MS);
      }
    }
  }
}

const pathOf = ({ metadata }: Pod) =>
  resourcePath('v1', 'pods', metadata?.namespace, metadata?.name);
