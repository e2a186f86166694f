import { Controller } from '../../src/controller/controller.js';
import { timerKey } from '../../src/controller/messages.js';
import { deliver } from '../../src/controller/rolls/deliver.js';
import { describeWorkload, workloadId } from '../../src/kinds/workload.js';
import { fieldManagerFor, intentOf } from '../../src/pacing/intent.js';
import { addressOf } from '../../src/sources/source.js';
import { KINDS } from '../support/objects.js';
import { applyEdits, Conflict, NAMESPACE, NotFound } from './api-server.js';

const SOURCE_WATCHES = ['configmap', 'secret'];
const view = (object) => describeWorkload(object.kind, object);

/**
 * One term of a leader: the real controller and `deliver`, behind a network that delays, reorders and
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
    this.controller = new Controller({ ...simulation.options, lists: KINDS.length }, this.api.key);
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

  /** The first list of an optional kind fails for a while. */
  failList(kind, ms) {
    this.breakWatch(kind, ms);
    this.#send({ type: 'listed-workloads', prefix: `${kind}/`, ids: new Set(), hasFailed: true });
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

  #send(...events) {
    for (const event of this.alive ? events : []) {
      this.simulation.counts.events++;
      for (const effect of this.controller.step(event, this.clock.now + this.skewMs))
        this.#perform(effect);
    }
  }

  #perform(effect) {
    const { simulation, api } = this;
    const { type, workload } = effect;
    /** Makes a request, and sends the controller the event that `reply` makes of its answer. */
    const request = (work, reply) =>
      simulation.expect(
        this.#call(work).then(
          (answer) => this.#send(...reply(answer)),
          (error) => this.#send(...reply(undefined, error.message || 'lost')),
        ),
      );
    const performers = {
      error: () => simulation.errors.push(effect),
      report: () =>
        effect.report.isQuiet || simulation.reports.push({ name: workload.name, ...effect.report }),
      notify: () => simulation.notices.push(effect.notice),
      timer: () => {
        const { timer, at } = effect;
        this.#timers.set(timerKey(timer), effect);
        const fire = () =>
          this.#timers.get(timerKey(timer)) === effect && this.#send({ type: 'timer', timer });
        if (at !== undefined) this.clock.after(at - this.skewMs - this.clock.now, fire);
      },
      read: () => {
        for (const read of effect.reads) {
          const { kind, name } = addressOf(read.id, '');
          request(
            () => api.read(`${kind}/${name}`),
            (value) => [{ type: 'read', read, value }],
          );
        }
      },
      list: () =>
        request(
          () => [...api.workloads.values()],
          (objects = []) =>
            objects.map((object) => ({ type: 'workload', workload: view(object), isEarly: true })),
        ),
      'make-snapshots': () =>
        request(
          () => simulation.makeSnapshots(workload.name),
          (_, error) => [{ type: 'snapshots-written', workload, error }],
        ),
      'copy-refusal': () => {},
      'list-pods': () =>
        request(
          () => simulation.inspect(workload.name),
          (pods, error) => [{ type: 'pods-listed', workload, pods, error }],
        ),
      sweep: () =>
        request(
          () => simulation.snapshotUsage(),
          (usage) => [
            ...(usage ? [{ type: 'snapshot-usage', usage }] : []),
            { type: 'sweep-ended' },
          ],
        ),
      'delete-snapshot': () =>
        request(
          () => simulation.deleteSnapshot(effect.snapshot.name),
          () => [],
        ),
      write: () => {
        const { incoming } = effect.evaluation.update;
        const ended = (result) => this.#send({ type: 'written', workload: incoming, result });
        simulation.expect(this.#write(effect.evaluation).then(ended));
      },
    };
    performers[type]();
  }

  /** A request can be lost on its way, and so can the answer to one that took effect. */
  async #call(request) {
    const lost = () => {
      if (!this.alive || this.network.fails()) throw new Lost();
    };
    const answer = await this.clock.later(this.network.delay(), () => (lost(), request()));
    return this.clock.later(this.network.delay(), () => (lost(), answer));
  }

  async #write(evaluation) {
    const { api, simulation } = this;
    const { name } = evaluation.update.incoming;
    simulation.note(`the leader writes to ${name}: ${evaluation.facts.intent.type}`);
    const update = (intent, edit, options) =>
      this.#call(() => {
        if (simulation.unwritable.has(name)) throw new Lost();
        simulation.counts.writes += Number(!options.dryRun);
        return view(api.update(name, edit, intentOf(fieldManagerFor(intent)), options));
      });
    let seen;
    const writer = {
      patch: (_, intent, dryRun) => update(intent, () => {}, { dryRun }),
      read: (write) => this.#call(() => ((seen = api.snapshot()), api.facts(write))),
      annotate: ({ resourceVersion: version }, intent, edits) =>
        update(intent, (object) => applyEdits(object, edits), { version, seen }),
    };
    try {
      return await deliver(writer, evaluation);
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
