import { SNAPSHOT_REFUSAL } from '../../../src/base/names.js';
import { namespacedId } from '../../../src/base/objects.js';
import { Controller } from '../../../src/controller/controller.js';
import { timerKey } from '../../../src/controller/messages.js';
import { deliver } from '../../../src/controller/rolls/deliver.js';
import { listPodHealth } from '../../../src/kube/health.js';
import { readSnapshotUsage } from '../../../src/kube/snapshot-usage.js';
import { describeSnapshot } from '../../../src/kube/snapshots.js';
import { fieldManagerFor, intentOf } from '../../../src/pacing/intent.js';
import { KINDS } from '../../support/objects.js';
import { applyEdits, Conflict, copy, NotFound } from '../cluster/api-server.js';
import { inNamespace, locateSource, nameOf, NAMESPACES, sourceIdOf } from '../cluster/names.js';
import { clientFor } from './client.js';
import { Watches } from './watches.js';

class Lost extends Error {}

const isExpected = (error) => [Lost, Conflict, NotFound].some((type) => error instanceof type);

/** One term of a leader: the real controller and `deliver`, behind a network that delays and loses. */
export class Leader {
  alive = true;
  #timers = new Map();

  /** `skewMs` is how far off its clock is. */
  constructor(sim, skewMs) {
    const { api, webhook, clock, network } = sim;
    Object.assign(this, { sim, api, webhook, clock, network, skewMs, client: clientFor(sim) });
    this.controller = new Controller({ ...sim.options, lists: KINDS.length }, webhook.key);
    this.watches = new Watches(sim, (event) => this.send(event));
  }

  stop() {
    this.alive = false;
    this.watches.stop();
  }

  breakWatch(kind, ms) {
    this.sim.note(`the leader is blind to ${kind} for ${ms} ms`);
    this.sim.disturb(ms);
    this.watches.break(kind, ms);
  }

  /** The first list of an optional kind fails for a while. */
  failList(kind, ms) {
    this.breakWatch(kind, ms);
    this.send({ type: 'listed-workloads', prefix: `${kind}/`, ids: new Set(), hasFailed: true });
  }

  send(...events) {
    for (const event of this.alive ? events : []) {
      // The log's own timers and replies put nothing else to the test.
      this.sim.counts.events += Number(!/change/.test(event.timer?.name ?? event.type));
      for (const effect of this.controller.step(event, this.clock.now + this.skewMs))
        this.#performers[effect.type](effect, effect.workload && nameOf(effect.workload));
    }
  }

  /** By the type of effect. Each is given the effect, and the name of its workload. */
  #performers = {
    error: (effect) => this.sim.errors.push(effect),
    report: ({ report }, name) => report.isQuiet || this.sim.report(name, report),
    notify: ({ notice, channel }) =>
      this.sim.notices.push(channel ? { ...notice, channel } : notice),
    timer: (effect) => {
      const { timer, at } = effect;
      this.#timers.set(timerKey(timer), effect);
      const fire = () =>
        this.#timers.get(timerKey(timer)) === effect && this.send({ type: 'timer', timer });
      if (at !== undefined) this.clock.after(at - this.skewMs - this.clock.now, fire);
    },
    read: ({ reads }) => {
      for (const read of reads) {
        this.#request(
          () => this.webhook.read(sourceIdOf(locateSource(read.id))),
          (value) => [{ type: 'read', read, value }],
        );
      }
    },
    list: ({ namespace }) =>
      this.#request(
        () => [...this.api.workloads.values()].map((object) => this.webhook.describe(object)),
        (workloads = []) =>
          workloads
            .filter((workload) => workload.namespace === namespace)
            .map((workload) => ({ type: 'workload', workload, isEarly: true })),
      ),
    'make-snapshots': ({ workload }, name) =>
      this.#request(
        () => this.webhook.makeSnapshots(name),
        (_, error) => [{ type: 'snapshots-written', workload, error }],
      ),
    'copy-refusal': ({ workload, copies }) =>
      this.#request(
        () => {
          for (const [name, copy] of Object.entries(copies)) {
            const id = inNamespace(workload.namespace, `configmap/${name}`);
            this.api.annotateSource(id, { [SNAPSHOT_REFUSAL]: copy ?? undefined });
          }
        },
        (_, error) => [{ type: 'snapshots-written', workload, error }],
      ),
    'list-pods': ({ workload }) =>
      this.#request(
        () => listPodHealth(this.client, workload),
        (pods, error) => [{ type: 'pods-listed', workload, pods, error }],
      ),
    evict: ({ workload, pod, trouble, needsWebhook }, name) =>
      this.#request(
        () => {
          if (needsWebhook && !this.api.webhookIsUp) throw new Lost();
          this.sim.evict(name, pod.uid);
        },
        (_, error) => [{ type: 'evicted', workload, pod: pod.name, trouble, error }],
      ),
    sweep: () =>
      this.#request(
        () => Promise.all(NAMESPACES.map((namespace) => this.#snapshotUsage(namespace))),
        (usages = []) => [
          ...usages.flatMap((usage) => (usage ? { type: 'snapshot-usage', usage } : [])),
          { type: 'sweep-ended' },
        ],
      ),
    'delete-snapshot': ({ namespace, snapshot }) =>
      this.#request(
        () => this.sim.prune(inNamespace(namespace, `configmap/${snapshot.name}`), snapshot.uid),
        () => [],
      ),
    'list-changes': () =>
      this.#request(
        () => [...this.#log().values()].map(copy),
        (changes) => [{ type: 'changes-listed', changes }],
      ),
    'write-change': ({ change }) => {
      const stored = copy(change);
      this.#writeLog(change.metadata, (log, id) => log.set(id, stored));
    },
    'delete-change': ({ metadata }) => this.#writeLog(metadata, (log, id) => log.delete(id)),
    write: ({ evaluation }) => {
      const workload = evaluation.update.incoming;
      const ended = (result) => this.send({ type: 'written', workload, result });
      this.sim.expect(this.#write(evaluation).then(ended));
    },
  };

  #log() {
    if (!this.sim.changes) throw new NotFound();
    return this.sim.changes;
  }

  #writeLog(metadata, write) {
    const id = namespacedId(metadata);
    this.sim.counts.logWrites++;
    this.#request(
      () => write(this.#log(), id),
      (_, error) => [{ type: 'change-written', id, hasFailed: error !== undefined }],
    );
  }

  /** Makes a request, and sends the controller the events that `reply` makes of its answer. */
  #request(work, reply) {
    this.sim.expect(
      this.#call(work).then(
        (answer) => this.send(...reply(answer)),
        (error) => {
          if (!isExpected(error)) throw error;
          this.send(...reply(undefined, error.constructor.name));
        },
      ),
    );
  }

  /** A request can be lost on its way, and so can the answer to one that took effect. */
  async #call(request) {
    const lost = () => {
      if (!this.alive || this.network.fails()) throw new Lost();
    };
    const answer = await this.clock.later(this.network.delay(), () => (lost(), request()));
    return this.clock.later(this.network.delay(), () => (lost(), answer));
  }

  #snapshotUsage(namespace) {
    const snapshots = [...this.api.sources.values()]
      .filter(({ object: { metadata } }) => metadata.labels && metadata.namespace === namespace)
      .map(({ object }) => describeSnapshot(object));
    return snapshots.length > 0 && readSnapshotUsage(this.client, KINDS, namespace, snapshots);
  }

  async #write(evaluation) {
    const { api, webhook, sim } = this;
    const name = nameOf(evaluation.update.incoming);
    sim.note(`the leader writes to ${name}: ${evaluation.facts.intent.type}`);
    const update = (intent, edit, options) =>
      this.#call(() => {
        if (sim.unwritable.has(name)) throw new Lost();
        sim.counts.writes += Number(!options.dryRun);
        return webhook.describe(api.update(name, edit, intentOf(fieldManagerFor(intent)), options));
      });
    let seen;
    const writer = {
      patch: (_, intent, dryRun) => update(intent, () => {}, { dryRun }),
      read: (write) => this.#call(() => ((seen = api.present), webhook.readFor(write))),
      annotate: ({ resourceVersion: version }, intent, edits) =>
        update(intent, (object) => applyEdits(object, edits), { version, seen }),
    };
    try {
      return await deliver(writer, evaluation);
    } catch (error) {
      if (error instanceof NotFound) return { type: 'gone' };
      if (!isExpected(error) && !/did not stamp/.test(error.message)) throw error;
      const object = await this.clock.later(this.network.delay(), () => api.workloads.get(name));
      return { type: 'failed', workload: webhook.describe(object) };
    }
  }
}
