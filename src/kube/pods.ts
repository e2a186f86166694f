import pMap from 'p-map';
import type { PodObject } from '../base/objects.js';
import { describePod, type Pod } from '../kinds/pod.js';
import type { KubeClient } from './client/client.js';
import { resourcePath } from './client/paths.js';

/** A field selector that leaves out finished pods, which run no config. */
export const RUNNING = 'status.phase!=Succeeded,status.phase!=Failed';
const PAGE_SIZE = 500;
/** For more pods than this, one paged list costs less than a request for each. */
const MAX_SINGLE_READS = 20;

export interface PodScope {
  namespace: string;
  labelSelector?: string;
}

/** Lists pods as metadata, and reads in full only those that the caller needs, to save memory. */
export class PodReader {
  /**
   * The pods that were read in full, by UID. A command that polls rereads only those that changed.
   */
  readonly #known = new Map<string, Pod>();

  constructor(private readonly client: KubeClient) {}

  /**
   * Lists the unfinished pods. Those that `isWanted` picks are read in full, and have `containers`.
   */
  async list(scope: PodScope, isWanted: (pod: Pod) => boolean | Promise<boolean>): Promise<Pod[]> {
    const pods = (await this.#list(scope, RUNNING, true)).map((pod) => {
      const known = this.#known.get(pod.uid);
      return known?.resourceVersion === pod.resourceVersion ? known : pod;
    });
    const wanted = new Set<Pod>();
    for (const pod of pods) if (!pod.containers && (await isWanted(pod))) wanted.add(pod);
    if (wanted.size > MAX_SINGLE_READS) return this.#list(scope, RUNNING, false);
    // List by name instead of a GET, so that the caller needs only the `list` verb.
    const whole = (pod: Pod) => this.#list(scope, `${RUNNING},metadata.name=${pod.name}`, false);
    return (
      await pMap(pods, (pod) => (wanted.has(pod) ? whole(pod) : [pod]), { concurrency: 8 })
    ).flat();
  }

  #list({ namespace, labelSelector }: PodScope, fieldSelector: string, metadataOnly: boolean) {
    const options = { metadataOnly, query: { labelSelector, fieldSelector, limit: PAGE_SIZE } };
    return this.client.collect(
      resourcePath('v1', 'pods', namespace),
      options,
      (object: PodObject) => {
        const pod = describePod(object);
        if (pod.containers) this.#known.set(pod.uid, pod);
        return pod;
      },
    );
  }
}
