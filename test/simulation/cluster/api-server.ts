import { isDeepStrictEqual } from 'node:util';
import { configMap, secret } from '../../support/objects.js';
import { timestamp } from '../clock.js';
import { HOME, locateSource, nameOf, NAMESPACES } from './names.js';

export class Conflict extends Error {}
export class NotFound extends Error {}

export const copy = (value) => JSON.parse(JSON.stringify(value));

/** Sets or removes annotations of a workload and of its pod template. */
export function applyEdits(object, edits) {
  for (const [{ metadata }, changes] of [
    [object, edits.workload],
    [object.spec.template, edits.template],
  ]) {
    const all = Object.entries({ ...metadata.annotations, ...changes });
    metadata.annotations = Object.fromEntries(all.filter(([, value]) => value != null));
  }
}

/** Stores namespaces, sources, workloads and pods, and calls the webhook while that is up. */
export class ApiServer {
  webhook;
  webhookIsUp = true;
  /** By name, their annotations. */
  namespaces = Object.fromEntries(NAMESPACES.map((name) => [name, {}]));
  /** By id: `{ data, object, writtenAt }`. */
  sources = new Map();
  /** Each is `{ namespace, name, spec }`. */
  policies = [];
  policiesChangedAt = 0;
  arePoliciesUnreadable = false;
  /** By name. Stored objects are never changed in place. */
  workloads = new Map();
  /** By the name of their workload. kubelet.ts describes a pod. */
  pods = new Map();
  /** Each is called with a kind, `namespace` or `pod`, the name, and the object unless it was deleted. */
  watchers = new Set();
  /** Called with each write to a workload that is not a dry run, even if it changes nothing. */
  onWrite;
  #version = 0;

  constructor(readonly clock) {}

  nextVersion() {
    return String(++this.#version);
  }

  annotateNamespace(annotations, name = HOME) {
    this.namespaces = { ...this.namespaces, [name]: annotations };
    this.tell('namespace', name, annotations);
  }

  /** Without `spec` it deletes the policy, and without `namespace` it is one for the cluster. */
  putPolicy({ namespace = undefined, name }, spec) {
    const others = this.policies.filter(
      (each) => each.namespace !== namespace || each.name !== name,
    );
    this.policies = [...others, ...(spec ? [{ namespace, name, spec }] : [])];
    this.#tellOfPolicies();
  }

  setPoliciesUnreadable(isUnreadable) {
    this.arePoliciesUnreadable = isUnreadable;
    this.#tellOfPolicies();
  }

  #tellOfPolicies() {
    this.policiesChangedAt = this.clock.now;
    for (const name of NAMESPACES) this.tell('namespace', name, this.namespaces[name]);
  }

  /** Without `data` it deletes the source. */
  putSource(id, data, metadata = {}) {
    const { kind, namespace, name } = locateSource(id);
    const old = this.sources.get(id);
    if (isDeepStrictEqual(old?.data, data)) return;
    const [resourceVersion, time] = [this.nextVersion(), timestamp(this.clock.now)];
    const keys = Object.fromEntries(Object.keys(data ?? {}).map((key) => [`f:${key}`, {}]));
    const object =
      data &&
      (kind === 'secret' ? secret : configMap)(name, data, {
        uid: `uid-${resourceVersion}`,
        creationTimestamp: time,
        ...old?.object.metadata,
        ...metadata,
        namespace,
        resourceVersion,
        managedFields: [{ manager: 'kubectl-edit', time, fieldsV1: { 'f:data': keys } }],
      });
    this.sources = new Map(this.sources);
    if (data) this.sources.set(id, { data, object, writtenAt: this.clock.now });
    else this.sources.delete(id);
    this.tell(kind, id, object);
  }

  annotateSource(id, annotations) {
    const old = this.sources.get(id);
    if (!old) return;
    const { metadata } = old.object;
    const entry = {
      manager: 'confighash',
      time: timestamp(this.clock.now),
      fieldsV1: { 'f:metadata': {} },
    };
    const object = copy({
      ...old.object,
      metadata: {
        ...metadata,
        annotations: { ...metadata.annotations, ...annotations },
        resourceVersion: this.nextVersion(),
        managedFields: [metadata.managedFields[0], entry],
      },
    });
    this.sources = new Map(this.sources).set(id, { ...old, object });
    this.tell(locateSource(id).kind, id, object);
  }

  /** The sources, namespaces and policies of this moment. Later writes don't change it. */
  get present() {
    const { sources, namespaces, policies, arePoliciesUnreadable } = this;
    return { sources, namespaces, policies, arePoliciesUnreadable };
  }

  get(name) {
    if (!this.workloads.has(name)) throw new NotFound();
    return this.workloads.get(name);
  }

  podsOf(name) {
    return this.pods.get(name) ?? [];
  }

  create(object) {
    const creationTimestamp = timestamp(this.clock.now);
    const metadata = { ...object.metadata, uid: `uid-${this.nextVersion()}`, creationTimestamp };
    return this.#admit(undefined, { ...object, metadata }, { type: 'apply' }, {});
  }

  /**
   * `edit` changes a copy of the workload. Without an intent it is a write to a subresource, for which
   * no webhook is called. `seen` is what a writer has read who edits the annotations itself.
   */
  update(name, edit, intent?, options = {}) {
    const stored = this.get(name);
    if ((options.version ?? stored.metadata.resourceVersion) !== stored.metadata.resourceVersion)
      throw new Conflict();
    const incoming = copy(stored);
    incoming.metadata.annotations ??= {};
    incoming.spec.template.metadata.annotations ??= {};
    edit(incoming);
    return this.#admit(stored, incoming, intent, options);
  }

  updateStatus(name, status) {
    const stored = this.get(name);
    if (isDeepStrictEqual(stored.status, status)) return;
    const object = { ...stored, metadata: { ...stored.metadata }, status };
    this.#manage(object, { subresource: 'status', fieldsV1: { 'f:status': {} } });
    this.#store(object);
  }

  delete(name) {
    const { kind } = this.get(name);
    this.workloads.delete(name);
    this.tell(kind, name, undefined);
  }

  tell(...event) {
    for (const watcher of this.watchers) watcher(...event);
  }

  #admit(stored, object, intent, { dryRun = false, seen = undefined }) {
    dropEmptyAnnotations(object);
    const sent = copy(object.spec.template);
    if (!isDeepStrictEqual(stored?.spec.template, sent))
      this.#manage(object, { fieldsV1: { 'f:spec': { 'f:template': {} } } });
    const answer = intent && this.webhookIsUp && this.webhook.admit(stored, object, intent);
    dropEmptyAnnotations(object);
    if (dryRun) return object;
    if (!isDeepStrictEqual(stored, object)) {
      // A Deployment's annotations count as its spec.
      const specOf = (each) =>
        each && [each.spec, each.kind === 'Deployment' && each.metadata.annotations];
      const isNewSpec = !isDeepStrictEqual(specOf(stored), specOf(object));
      object.metadata.generation = (stored?.metadata.generation ?? 0) + Number(isNewSpec);
      this.#store(object);
    }
    const { warnings = [] } = answer || {};
    this.onWrite(stored, object, { intent, warnings, seen: answer ? this.present : seen });
    return object;
  }

  /** Notes the time of a write in `managedFields`. */
  #manage({ metadata }, entry) {
    const others = metadata.managedFields?.filter((each) => each.subresource !== entry.subresource);
    metadata.managedFields = [...(others ?? []), { ...entry, time: timestamp(this.clock.now) }];
  }

  #store(object) {
    object.metadata.resourceVersion = this.nextVersion();
    this.workloads.set(nameOf(object.metadata), object);
    this.tell(object.kind, nameOf(object.metadata), object);
  }
}

function dropEmptyAnnotations(object) {
  for (const { metadata } of [object, object.spec.template])
    if (Object.keys(metadata.annotations ?? {}).length === 0) delete metadata.annotations;
}
