// Knows which workloads read copies of one ConfigMap. A ClusterConfigPolicy with
// `fleetSources: [configmap/ca-bundle]` makes its namespaces a fleet, in which the copies with the same
// content are one change. Waves and notices ask this job. Nothing of it is stored.
import type { Value } from '../../pacing/waves.js';
import type { Fleet } from '../../policy/policy.js';
import { addressOf, sourceKey, type SourceId } from '../../sources/source.js';
import type { Job } from '../job.js';
import type { Observed, WorkloadView } from '../observed/workload.js';

/** One workload's copy of a ConfigMap. */
interface Copy {
  /** Shared by all copies with that name, such as `ClusterConfigPolicy/ca configmap/ca-bundle`. */
  name: string;
  /** Shared by those that have the same content too. Undefined until it has been read. */
  copies: string | undefined;
}

export class FleetsJob implements Job {
  /** By workload, and then by source, such as `configmap/shop/ca-bundle`. */
  readonly #members = new Map<Observed, { fleet: Fleet; copies: Map<string, Copy> }>();
  /** By both fields of a `Copy`, the workloads that have it. */
  readonly #readers = new Map<string, Set<Observed>>();

  onAssessed({ observed, workload, policy: { fleet }, evaluation }: WorkloadView): void {
    this.onGone(observed);
    if (!fleet) return;
    const copies = new Map<string, Copy>();
    for (const id of fleet.sources) {
      const name = `${fleet.from} ${id}`;
      const content = evaluation?.facts.sources.get(id)?.content;
      const copy = { name, copies: content && `${name} ${content}` };
      copies.set(sourceKey(id, workload), copy);
      for (const each of namesOf(copy))
        this.#readers.set(each, (this.#readers.get(each) ?? new Set<Observed>()).add(observed));
    }
    this.#members.set(observed, { fleet, copies });
  }

  onGone(observed: Observed): void {
    for (const name of [...(this.#members.get(observed)?.copies.values() ?? [])].flatMap(namesOf)) {
      const readers = this.#readers.get(name);
      if (readers?.delete(observed) && readers.size === 0) this.#readers.delete(name);
    }
    this.#members.delete(observed);
  }

  /** The fleet in which the workload reads this source, with its copy. Undefined if there is none. */
  copyOf(observed: Observed, source: string): (Copy & { fleet: Fleet }) | undefined {
    const member = this.#members.get(observed);
    const copy = member?.copies.get(source);
    return member && copy && { ...copy, fleet: member.fleet };
  }

  /** The workloads that have a copy with this `name`, or these `copies`. */
  readersOf(name: string): Observed[] {
    return [...(this.#readers.get(name) ?? [])];
  }

  /** A value as this workload has it: in its own copy, if that has the same content or is yet to be read. */
  asOwn(observed: Observed, value: Value): Value {
    if (value.copies === undefined) return value;
    const source = copyIn(observed, value.source);
    const isSame = this.#members.get(observed)?.copies.get(source)?.copies === value.copies;
    return isSame || !observed.assessment ? { ...value, source } : value;
  }
}

const namesOf = ({ name, copies }: Copy) => (copies === undefined ? [name] : [name, copies]);

/** The source of the same kind and name in the workload's own namespace. */
export function copyIn({ workload }: Observed, source: string): string {
  const { kind, name } = addressOf(source as SourceId, '');
  return `${kind}/${workload.namespace}/${name}`;
}
