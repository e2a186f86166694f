// What the log of changes promises: no change twice, none unfinished, and none left out that rolled a
// workload. It goes by the writes that users made, and by the stored entries alone.
import { locateSource } from '../cluster/names.js';

export class LogOracle {
  /** By source, the resourceVersion of each write to its values. */
  #writes = new Map();

  constructor(readonly oracle) {}

  sourceChanged(id) {
    const { kind, namespace, name } = locateSource(id);
    const version = this.oracle.api.sources.get(id)?.object.metadata.resourceVersion;
    const key = `${namespace} ${kind}/${name}`;
    if (version) this.#writes.set(key, [...(this.#writes.get(key) ?? []), Number(version)]);
  }

  /** Call it once every change has reached every workload. */
  checkAtRest() {
    const logged = new Map();
    for (const [name, { metadata, spec, status }] of this.oracle.sim.changes) {
      const expect = this.oracle.expecting({ name }, 'an entry in the log');
      const open = status.workloads.filter(({ outcome }) => /Waiting|Rolling/.test(outcome));
      expect(open.length === 0, `it is unfinished: ${JSON.stringify(open)}`);
      if (!spec.resourceVersion) continue;
      const source = `${metadata.namespace} ${spec.source}`;
      const write = this.#writes.get(source)?.findLast((each) => each <= spec.resourceVersion);
      expect(write !== undefined, 'it is for no write');
      expect(!logged.has(write), `it is for the same write as ${logged.get(write)}`);
      logged.set(write, name);
    }
  }

  /** `key` has just been changed in each of these sources, in calm. */
  checkLogged(ids, key) {
    const reads = [...this.oracle.workloads.values()].flatMap(({ config }) => config.reads);
    for (const id of ids.filter(
      (each) => reads.includes(each) || reads.includes(`${each}:${key}`),
    )) {
      const { kind, namespace, name } = locateSource(id);
      const last = this.#writes.get(`${namespace} ${kind}/${name}`).at(-1);
      const isLogged = [...this.oracle.sim.changes.values()].some(
        ({ metadata, spec, status }) =>
          metadata.namespace === namespace &&
          spec.source === `${kind}/${name}` &&
          (Number(spec.resourceVersion) === last ||
            (status.repeats && Number(status.latest.resourceVersion) >= last)),
      );
      this.oracle.expecting({ name: id }, 'a change that must be logged')(
        isLogged,
        'it is not logged',
      );
    }
  }
}
