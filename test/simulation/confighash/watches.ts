import { versionOf } from '../../../src/base/managers.js';
import { PINNED } from '../../../src/base/names.js';
import { workloadId } from '../../../src/kinds/workload.js';
import { parsePins } from '../../../src/pinning/pins.js';
import { addressKey } from '../../../src/sources/source.js';
import { KINDS } from '../../support/objects.js';
import { locate, locateSource, NAMESPACES } from '../cluster/names.js';

const SOURCE_KINDS = ['configmap', 'secret'];
export const WATCHES = ['namespace', ...SOURCE_KINDS, ...KINDS, 'pod'];

/** A leader's watches. Each keeps its own order, as in Kubernetes, and no other. */
export class Watches {
  /** By kind: when its last event arrives. The entry is replaced when the watch breaks. */
  #watches = new Map();

  constructor({ api, webhook, clock, network }, send) {
    Object.assign(this, { api, webhook, clock, network, send });
    for (const kind of WATCHES) this.#watches.set(kind, { isBroken: true });
    api.watchers.add(this.#tell);
    for (const kind of WATCHES) {
      if (KINDS.includes(kind)) this.break(kind, network.delay());
      else this.#list(kind);
    }
  }

  stop() {
    this.api.watchers.delete(this.#tell);
  }

  /** Loses the events of one watch for a while, and then lists again. */
  break(kind, ms) {
    const broken = { isBroken: true };
    this.#watches.set(kind, broken);
    this.clock.after(ms, () => this.#watches.get(kind) === broken && this.#list(kind));
  }

  #list(kind) {
    const { api } = this;
    const prefix = `${kind}/`;
    this.#watches.set(kind, { arrives: 0 });
    if (kind === 'namespace') {
      for (const name of NAMESPACES) this.#tell(kind, name);
    } else if (kind === 'pod') {
      for (const pod of [...api.pods.values()].flat()) this.#tell(kind, pod.name, pod);
    } else if (SOURCE_KINDS.includes(kind)) {
      const sources = [...api.sources].filter(([id]) => id.startsWith(prefix));
      for (const [id, { object }] of sources) this.#tell(kind, id, object);
      const ids = new Set(sources.map(([id]) => addressKey(locateSource(id))));
      this.#enqueue(kind, { type: 'listed-sources', prefix, ids });
    } else {
      const workloads = [...api.workloads].filter(([, object]) => object.kind === kind);
      this.send({ type: 'listing-workloads', prefix });
      for (const [, object] of workloads)
        this.#enqueue(kind, { type: 'workload', workload: this.webhook.describe(object) });
      const ids = new Set(workloads.map(([name]) => workloadId({ kind, ...locate(name) })));
      this.#enqueue(kind, { type: 'listed-workloads', prefix, ids });
    }
  }

  #tell = (kind, name, object?) => {
    const event = this.#eventFor(kind, name, object);
    if (event) this.#enqueue(kind, event);
  };

  #eventFor(kind, name, object) {
    if (kind === 'namespace') return { type: kind, name, namespace: this.webhook.namespace(name) };
    if (kind === 'pod') return unpinnedEvent(object);
    if (SOURCE_KINDS.includes(kind)) {
      const version = object && versionOf(object.metadata);
      return { type: 'source', address: locateSource(name), version };
    }
    if (object) return { type: 'workload', workload: this.webhook.describe(object), isWrite: true };
    return { type: 'workload-deleted', id: workloadId({ kind, ...locate(name) }) };
  }

  #enqueue(kind, event) {
    const watch = this.#watches.get(kind);
    if (watch.isBroken) return;
    watch.arrives = Math.max(watch.arrives, this.clock.now + this.network.delay());
    this.clock.after(
      watch.arrives - this.clock.now,
      () => this.#watches.get(kind) === watch && this.send(event),
    );
  }
}

function unpinnedEvent({ name: pod, deletedAt, object: { metadata } }) {
  if (deletedAt || metadata.annotations?.[PINNED]) return undefined;
  const [kind, name] = parsePins(metadata.annotations)?.of.split('/') ?? [];
  return name && { type: 'unpinned', id: workloadId({ ...metadata, kind, name }), pod };
}
