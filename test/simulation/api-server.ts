import { isDeepStrictEqual } from 'node:util';
import { describeWorkload } from '../../src/kinds/workload.js';
import { snapshotOf } from '../../src/pinning/snapshot.js';
import { HashKey } from '../../src/sources/key.js';
import { addressOf, digestSource, originOf } from '../../src/sources/source.js';
import { editsFor } from '../../src/stamping/patch.js';
import { unmadeSnapshots } from '../../src/stamping/snapshots.js';
import { evaluate } from '../../src/stamping/rule.js';
import { WorkloadUpdate } from '../../src/stamping/update.js';
import { configMap, secret } from '../support/objects.js';

export const NAMESPACE = 'shop';

export class Conflict extends Error {}
export class NotFound extends Error {}

export function applyEdits(object, edits) {
  for (const [{ metadata }, changes] of [
    [object, edits.workload],
    [object.spec.template, edits.template],
  ]) {
    const all = Object.entries({ ...metadata.annotations, ...changes });
    metadata.annotations = Object.fromEntries(all.filter(([, value]) => value != null));
  }
}

/** One namespace of an API server, which calls the real rule as its webhook. */
export class ApiServer {
  key = new HashKey(Buffer.alloc(32, 1));
  webhookIsUp = true;
  namespaceAnnotations = {};
  /** By id, such as `secret/db`: `{ data, version, digested }`. */
  sources = new Map();
  /** By name. Stored objects are never changed in place. */
  workloads = new Map();
  /** Each is called with a kind or `namespace`, the name, and the object unless it was deleted. */
  watchers = new Set();
  /** Called with each write that changes a workload. */
  onWrite;
  #version = 0;

  /** `now` gives the clock of whichever replica answers. */
  constructor(settings, now) {
    Object.assign(this, { settings, now });
  }

  get namespace() {
    return { annotations: this.namespaceAnnotations, enabledAt: 0 };
  }

  annotateNamespace(annotations) {
    this.namespaceAnnotations = annotations;
    this.#tell('namespace', NAMESPACE, this.namespace);
  }

  putSource(id, data, annotations?) {
    const address = addressOf(id, NAMESPACE);
    const version = String(++this.#version);
    const object = (address.kind === 'secret' ? secret : configMap)(address.name, data ?? {}, {
      resourceVersion: version,
      annotations,
    });
    this.sources = new Map(this.sources);
    if (data)
      this.sources.set(id, {
        data,
        version: `${version}/0`,
        digested: digestSource(this.key, originOf(address, object), object),
      });
    else this.sources.delete(id);
    this.#tell(address.kind, address.name, this.sources.get(id)?.version);
  }

  /** Makes the snapshots that a stored workload names. Returns their names and values. */
  makeSnapshots(name) {
    const object = this.get(name);
    const write = WorkloadUpdate.unchanged(describeWorkload(object.kind, object), this.settings);
    const facts = this.facts(write);
    return unmadeSnapshots(write, facts).map(({ dependency, pins }) => {
      const { metadata, data } = snapshotOf(this.sources.get(dependency.id), dependency, pins, {});
      this.putSource(`configmap/${metadata.name}`, data, metadata.annotations);
      return { name: metadata.name, data };
    });
  }

  read(id) {
    return this.sources.get(id)?.digested ?? null;
  }

  facts(write) {
    const sources = new Map(write.sourcesToRead().map((id) => [id, this.read(id)]));
    return { key: this.key, sources, namespace: this.namespace, now: this.now() };
  }

  /** What a writer has seen of the cluster. */
  snapshot() {
    return { sources: this.sources, namespaceAnnotations: this.namespaceAnnotations };
  }

  get(name) {
    if (!this.workloads.has(name)) throw new NotFound();
    return this.workloads.get(name);
  }

  create(object) {
    const uid = `uid-${++this.#version}`;
    return this.#admit(
      undefined,
      { ...object, metadata: { ...object.metadata, uid, namespace: NAMESPACE } },
      { type: 'apply' },
      {},
    );
  }

  /** `edit` changes a copy of the workload. Without an intent it is a write to a subresource. */
  update(name, edit, intent?, options = {}) {
    const stored = this.get(name);
    if ((options.version ?? stored.metadata.resourceVersion) !== stored.metadata.resourceVersion)
      throw new Conflict();
    const incoming = JSON.parse(JSON.stringify(stored));
    incoming.metadata.annotations ??= {};
    incoming.spec.template.metadata.annotations ??= {};
    edit(incoming);
    return this.#admit(stored, incoming, intent, options);
  }

  delete(name) {
    const { kind } = this.get(name);
    this.workloads.delete(name);
    this.#tell(kind, name, undefined);
  }

  #admit(stored, object, intent, { dryRun = false, seen = undefined }) {
    const isAdmitted = intent !== undefined && this.webhookIsUp;
    if (isAdmitted) {
      const view = (each) => each && describeWorkload(each.kind, each);
      const write = new WorkloadUpdate(view(stored), view(object), this.settings);
      applyEdits(
        object,
        editsFor(write, evaluate(write, { ...this.facts(write), intent }).decision),
      );
    }
    for (const { metadata } of [object, object.spec.template]) {
      if (Object.keys(metadata.annotations ?? {}).length === 0) delete metadata.annotations;
    }
    if (dryRun || isDeepStrictEqual(stored, object)) return object;
    // A Deployment's annotations count as its spec.
    const specOf = (each) =>
      each && [each.spec, each.kind === 'Deployment' && each.metadata.annotations];
    const generation = stored?.metadata.generation ?? 0;
    object.metadata.generation =
      generation + Number(!isDeepStrictEqual(specOf(stored), specOf(object)));
    object.metadata.resourceVersion = String(++this.#version);
    this.workloads.set(object.metadata.name, object);
    this.#tell(object.kind, object.metadata.name, object);
    this.onWrite(stored, object, { intent, seen: isAdmitted ? this.snapshot() : seen });
    return object;
  }

  #tell(...event) {
    for (const watcher of this.watchers) watcher(...event);
  }
}
