import pMap from 'p-map';
import type { PodObject } from '../base/objects.js';
import { describePod, type Pod } from '../kinds/pod.js';
import { healthOf } from '../rollout/pod-health.js';
import type { ListedPod } from '../status/pods.js';
import type { KubeClient } from './client/client.js';
import { podPath } from './client/paths.js';

/** A field selector that leaves out finished pods, which run no config. */
export const RUNNING = 'status.phase!=Succeeded,status.phase!=Failed';
const PAGE_SIZE = 500;
/** Up to this many pods, or this share of a list, are read one by one. For more, all are listed whole. */
const MAX_SINGLE_READS = 20;
const MAX_SINGLE_SHARE = 0.1;

export interface PodScope {
  namespace: string;
  labelSelector?: string;
}

/** Lists pods as metadata, and reads in full only those that the caller needs, to save memory. */
export class PodReader {
  /** The pods that this reader has read in full, by uid. */
  readonly #whole = new Map<string, ListedPod>();
  readonly #inherited: ReadonlyMap<string, ListedPod>;

  /**
   * A command that polls makes a reader for each poll, from the one before. So a pod is read again
   * only when it has changed, and is forgotten once a poll no longer lists it.
   */
  constructor(
    private readonly client: KubeClient,
    previous?: PodReader,
  ) {
    this.#inherited = previous ? previous.#whole : new Map();
  }

  /** Lists the unfinished pods. Those that `isWanted` picks have `containers` and `health`. */
  async list(
    scope: PodScope,
    isWanted: (pod: Pod) => boolean | Promise<boolean>,
  ): Promise<ListedPod[]> {
    const pods = (await this.#list(scope, RUNNING, true)).map((pod) => {
      const known = this.#whole.get(pod.uid) ?? this.#inherited.get(pod.uid);
      if (known?.resourceVersion !== pod.resourceVersion) return pod;
      this.#whole.set(pod.uid, known);
      return known;
    });
    const wanted = new Set<Pod>();
    for (const pod of pods) if (!pod.containers && (await isWanted(pod))) wanted.add(pod);
    if (wanted.size > Math.max(MAX_SINGLE_READS, pods.length * MAX_SINGLE_SHARE))
      return this.#list(scope, RUNNING, false);
    // List by name instead of a GET, so that the caller needs only the `list` verb.
    const whole = (pod: Pod) => this.#list(scope, `${RUNNING},metadata.name=${pod.name}`, false);
    return (
      await pMap(pods, (pod) => (wanted.has(pod) ? whole(pod) : [pod]), { concurrency: 8 })
    ).flat();
  }

  #list({ namespace, labelSelector }: PodScope, fieldSelector: string, metadataOnly: boolean) {
    const options = { metadataOnly, query: { labelSelector, fieldSelector, limit: PAGE_SIZE } };
    return this.client.collect(podPath(namespace), options, (object: PodObject): ListedPod => {
      if (metadataOnly) return describePod(object);
      const pod = { ...describePod(object), health: healthOf(object) };
      this.#whole.set(pod.uid, pod);
      return pod;
    });
  }
}
