import { deliver } from '../../src/controller/deliver.js';
import { addressOfInput } from '../../src/controller/inputs.js';
import { createState, workloadId } from '../../src/controller/state.js';
import { step } from '../../src/controller/step.js';
import { describeWorkload } from '../../src/kinds/workload.js';
import { fieldManagerFor, intentOf } from '../../src/pacing/intent.js';
import { KINDS } from '../support/objects.js';
import { applyEdits, Conflict, NAMESPACE, NotFound } from './api-server.js';

const SOURCE_WATCHES = ['configmap', 'secret'];
const view = (object) => describeWorkload(object.kind, object);

/**
 * One term of a leader: the real `step` and `deliver`, behind a network that delays, reorders and
 * loses what passes. Each watch keeps its own order, as in Kubernetes, and no other.
 */
export class Leader {
  alive = true;
  #timers = new Map();
  /** By kind: when its last event arrives, and a token that is replaced when it breaks. */
  #watches = new Map();

  /** `network` has `delay()` in milliseconds, and `fails()`. `skewMs` is how far off its clock is. */
  constructor(simulation, network, skewMs) {
    Object.assign(this, {
      simulation,
      network,
      skewMs,
      api: simulation.api,
      clock: simulation.clock,
    });
    this.state = createState({ ...simulation.options, lists: KINDS.length }, this.api.key);
    this.api.watchers.add(this.#tell);
    for (const kind of ['namespace', ...SOURCE_WATCHES]) this.#list(kind);
    for (const kind of KINDS) this.breakWatch(kind, network.delay());
  }

  stop() {
    this.alive = false;
    this.api.watchers.delete(this.#tell);
  }

  /** Loses the events of one watch for a while, and then lists again. */
  breakWatch(kind, ms) {
    const broken = { isBroken: true };
    this.#watches.set(kind, broken);
    this.clock.after(ms, () => this.#watches.get(kind) === broken && this.#list(kind));
  }

  #list(kind) {
    this.#watches.set(kind, { arrives: 0 });
    if (kind === 'namespace') return this.#tell(kind, NAMESPACE, this.api.namespace);
    const prefix = `${kind}/`;
    const isSource = SOURCE_WATCHES.includes(kind);
    const items = isSource
      ? [...this.api.sources]
          .filter(([id]) => id.startsWith(prefix))
          .map(([id, { version }]) => [id.slice(prefix.length), version])
      : [...this.api.workloads].filter(([, object]) => object.kind === kind);
    if (!isSource) this.#send({ type: 'listing-workloads', prefix });
    for (const item of items) this.#tell(kind, ...item);
    const ids = new Set(items.map(([name]) => `${prefix}${NAMESPACE}/${name}`));
    this.#enqueue(kind, { type: isSource ? 'listed-sources' : 'listed-workloads', prefix, ids });
  }

  #tell = (kind, name, object) => {
    const address = { kind, namespace: NAMESPACE, name };
    if (kind === 'namespace') this.#enqueue(kind, { type: 'namespace', name, namespace: object });
    else if (SOURCE_WATCHES.includes(kind))
      this.#enqueue(kind, { type: 'source', address, version: object });
    else if (object) this.#enqueue(kind, { type: 'workload', workload: view(object) });
    else this.#enqueue(kind, { type: 'workload-deleted', id: workloadId(address) });
  };

  #enqueue(kind, event) {
    const watch = this.#watches.get(kind);
    if (watch.isBroken) return;
    watch.arrives = Math.max(watch.arrives, this.clock.now + this.network.delay());
    this.clock.after(
      watch.arrives - this.clock.now,
      () => this.#watches.get(kind) === watch && this.#send(event),
    );
  }

  #send(event) {
    if (!this.alive) return;
    this.simulation.counts.events++;
    for (const effect of step(this.state, event, this.clock.now + this.skewMs))
      this.#perform(effect);
  }

  #perform(effect) {
    if (effect.type === 'report') {
      if (!effect.report.isQuiet)
        this.simulation.reports.push({ name: effect.workload.name, ...effect.report });
    } else if (effect.type === 'notify') {
      this.simulation.notices.push(effect.notice);
    } else if (effect.type === 'timer') {
      const { id, at } = effect;
      this.#timers.set(id, effect);
      const fire = () => this.#timers.get(id) === effect && this.#send({ type: 'timer', id });
      if (at !== undefined) this.clock.after(at - this.skewMs - this.clock.now, fire);
    } else if (effect.type === 'read') {
      for (const read of effect.reads) {
        const { kind, name } = addressOfInput(read.input);
        const ended = (value) => this.#send({ type: 'read', read, value });
        this.simulation.expect(
          this.#call(() => this.api.read(`${kind}/${name}`)).then(ended, () => ended(undefined)),
        );
      }
    } else if (effect.type === 'list') {
      const early = (objects) =>
        objects.forEach((object) =>
          this.#send({ type: 'workload', workload: view(object), isEarly: true }),
        );
      this.simulation.expect(
        this.#call(() => [...this.api.workloads.values()]).then(early, () => {}),
      );
    } else if (effect.type === 'make') {
      const { tracked } = effect;
      const ended = (error?) => this.#send({ type: 'made', tracked, error });
      this.simulation.expect(
        this.#call(() => this.simulation.makeSnapshots(tracked.workload.name)).then(
          () => ended(),
          () => ended('lost'),
        ),
      );
    } else if (effect.type === 'inspect') {
      const { tracked } = effect;
      const seen = tracked.workload;
      const ended = (pods?) => this.#send({ type: 'inspected', tracked, seen, pods });
      this.simulation.expect(
        this.#call(() => this.simulation.inspect(seen.name)).then(ended, () => ended()),
      );
    } else {
      const ended = (result) => this.#send({ type: 'written', tracked: effect.tracked, result });
      this.simulation.expect(this.#write(effect.delivery).then(ended));
    }
  }

  /** A request can be lost on its way, and so can the answer to one that took effect. */
  async #call(request) {
    const lost = () => {
      if (!this.alive || this.network.fails()) throw new Lost();
    };
    const answer = await this.clock.later(this.network.delay(), () => (lost(), request()));
    return this.clock.later(this.network.delay(), () => (lost(), answer));
  }

  async #write(delivery) {
    const { api, simulation } = this;
    const { name } = delivery.write.incoming;
    simulation.note(`the leader writes to ${name}: ${delivery.facts.intent.type}`);
    const update = (intent, edit, options) =>
      this.#call(() => {
        if (simulation.unwritable.has(name)) throw new Lost();
        simulation.counts.writes += Number(!options.dryRun);
        return view(api.update(name, edit, intentOf(fieldManagerFor(intent)), options));
      });
    let seen;
    const cluster = {
      patch: (_, intent, dryRun) => update(intent, () => {}, { dryRun }),
      facts: (write) => this.#call(() => ((seen = api.snapshot()), api.facts(write))),
      annotate: ({ resourceVersion: version }, intent, edits) =>
        update(intent, (object) => applyEdits(object, edits), { version, seen }),
    };
    try {
      return await deliver(cluster, delivery);
    } catch (error) {
      if (error instanceof NotFound) return { type: 'gone' };
      const isExpected =
        error instanceof Lost || error instanceof Conflict || /did not stamp/.test(error.message);
      if (!isExpected) throw error;
      const workload = await this.clock.later(this.network.delay(), () => api.workloads.get(name));
      return { type: 'failed', workload: workload && view(workload) };
    }
  }
}

class Lost extends Error {}
