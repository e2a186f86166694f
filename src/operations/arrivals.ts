import pMap from 'p-map';
import { groupBy } from '../base/group.js';
import type { KubeObject } from '../base/objects.js';
import { ownerKey, ownerKeys, type Pod } from '../kinds/pod.js';
import { judgeWorkload, type Judged, type PodSplit } from '../reporting/arrival.js';
import {
  ageOf,
  isStaleByAge,
  isStaleByStamp,
  isYounger,
  needsProcesses,
  type Age,
  type Ages,
} from '../reporting/staleness.js';
import type { Verdict } from '../reporting/verdict.js';
import { CSI } from '../sources/kinds.js';
import { addressKey, addressOf, type SourceAddress, type SourceId } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import type { Inspector } from './inspector.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { objectPath } from '../kube/client/paths.js';
import type { PodReader, PodScope } from '../kube/pods.js';

export const PARALLEL = { concurrency: 8 };

/** A workload to look at. With a `selector`, its pods are listed apart from their neighbours. */
export interface Subject {
  update: WorkloadUpdate;
  selector?: string;
}

export interface Assessed extends Subject {
  verdict: Verdict;
}

const ownersOf = ({ update, verdict }: Assessed) => ownerKeys(update.incoming, verdict.driver);

export const byOwnerKey = (all: Assessed[]) =>
  new Map(all.flatMap((each) => ownersOf(each).map((owner) => [owner, each] as const)));

export const podsOf = (subject: Assessed, pods: ReadonlyMap<string, Pod[]>) =>
  ownersOf(subject).flatMap((owner) => pods.get(owner) ?? []);

/**
 * One look at how far config has got. Pods are listed after the verdicts, so a pod that the list
 * misses was created later, and reads what the sources held then.
 */
export class Arrivals {
  readonly #ages = new Map<string, Promise<Age | null | 'unknown'>>();

  constructor(
    readonly inspector: Inspector,
    private readonly pods: PodReader,
    private readonly verdictOf: (inspector: Inspector, update: WorkloadUpdate) => Promise<Verdict>,
  ) {}

  assess(subjects: Subject[]): Promise<Assessed[]> {
    const assess = async (subject: Subject) => ({
      ...subject,
      verdict: await this.verdictOf(this.inspector, subject.update),
    });
    return pMap(subjects, assess, PARALLEL);
  }

  /** In the order given. */
  async ofWorkloads(all: Assessed[]): Promise<Judged[]> {
    const scopes = groupBy(
      all,
      ({ update, selector = '' }) => `${update.incoming.namespace} ${selector}`,
    );
    const judged = new Map<Assessed, Judged>();
    const judgeScope = async (group: [Assessed, ...Assessed[]]) => {
      const [{ update, selector }] = group;
      const { namespace } = update.incoming;
      const byOwner = byOwnerKey(group);
      const pods = await this.podsByOwner({ namespace, labelSelector: selector }, (pod) =>
        this.#needsProcesses(byOwner.get(ownerKey(pod.owner)), pod),
      );
      for (const each of group) {
        const split = pods && (await this.#split(each, podsOf(each, pods)));
        judged.set(each, judgeWorkload(each.update.incoming, each.verdict, split));
      }
    };
    await pMap(scopes.values(), judgeScope, { concurrency: 4 });
    return all.flatMap((each) => judged.get(each) ?? []);
  }

  /** Undefined if pods may not be listed. */
  async podsByOwner(scope: PodScope, isWanted: (pod: Pod) => boolean | Promise<boolean>) {
    const pods = await this.pods.list(scope, isWanted).catch(unlessForbidden);
    return pods && groupBy(pods, ({ owner }) => ownerKey(owner));
  }

  age(address: SourceAddress): Promise<Age | null | 'unknown'> {
    const { kind, namespace, name } = address;
    if (kind === CSI) return Promise.resolve('unknown');
    const read = () =>
      this.inspector.client
        .get<KubeObject>(objectPath(kind, namespace, name), { metadataOnly: true })
        .then(
          (object) => (object ? ageOf(kind, object.metadata) : null),
          (error: unknown) => (unlessForbidden(error), 'unknown' as const),
        );
    const age = this.#ages.get(addressKey(address)) ?? read();
    this.#ages.set(addressKey(address), age);
    return age;
  }

  async #agesOf(ids: SourceId[], namespace: string): Promise<Ages> {
    const entry = async (id: SourceId) => [id, await this.age(addressOf(id, namespace))] as const;
    return new Map(await pMap(new Set(ids), entry, PARALLEL));
  }

  async #needsProcesses(owner: Assessed | undefined, pod: Pod): Promise<boolean> {
    if (!owner) return false;
    if (owner.verdict.watched) return needsProcesses(owner.verdict, pod);
    const ages = await this.#templateAges(owner);
    return ![...ages.values()].every((age) => isYounger(pod, age));
  }

  #templateAges({ update: { incoming } }: Assessed) {
    return this.#agesOf(
      incoming.references.map(({ id }) => id),
      incoming.namespace,
    );
  }

  async #split(owner: Assessed, all: Pod[]): Promise<PodSplit> {
    const { verdict } = owner;
    if (verdict.watched) return { all, stale: all.filter((pod) => isStaleByStamp(verdict, pod)) };
    const ages = all.length > 0 ? await this.#templateAges(owner) : new Map<never, never>();
    const stale = all.filter((pod) => isStaleByAge(pod, ages));
    const unknown = [...ages].find(([, age]) => age === 'unknown')?.[0];
    return { all, stale, unknown: stale.length > 0 ? unknown : undefined };
  }
}
