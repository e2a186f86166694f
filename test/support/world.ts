import { isDeepStrictEqual } from 'node:util';
import jsonPatchLibrary from 'fast-json-patch';
import { formatTime } from '../../src/base/duration.js';
import { DEFAULT_SETTINGS } from '../../src/base/settings.js';
import { describeWorkload } from '../../src/kinds/workload.js';
import { workloadStatus } from '../../src/status/workload.js';
import { digestMounts } from '../../src/sources/csi.js';
import { HashKey } from '../../src/sources/key.js';
import { addressOf, digestSource } from '../../src/sources/source.js';
import { jsonPatch } from '../../src/stamping/patch.js';
import { evaluate } from '../../src/stamping/rule.js';
import { WorkloadUpdate } from '../../src/stamping/update.js';
import { recordOf, stampOf } from './objects.js';

export const testKey = (byte = 1) => new HashKey(Buffer.alloc(32, byte));
export const copy = (value) => JSON.parse(JSON.stringify(value));

/** Some sources and one workload, run through the rule and its patch with no cluster. */
export class World {
  key = testKey();
  now = Date.parse('2030-01-07T12:00:00Z');
  namespace = 'shop';
  namespaceAnnotations = {};
  enabledAt = 0;
  namespaceVersion;
  objects = new Map();
  /** SecretProviderClassPodStatuses, by pod. */
  mounts = new Map();
  settings;
  stored;
  decision;
  /** Changes of the stored pod template. */
  rolls = 0;

  constructor(settings = {}) {
    this.settings = { ...DEFAULT_SETTINGS, ...settings };
  }

  set(...sources) {
    for (const source of sources) {
      const { name, namespace = this.namespace } = source.metadata;
      this.objects.set(`${source.kind.toLowerCase()}/${namespace}/${name}`, source);
    }
    return this;
  }

  remove(id) {
    const { kind, namespace, name } = addressOf(id, this.namespace);
    this.objects.delete(`${kind}/${namespace}/${name}`);
    return this;
  }

  /** The rule's answer to a write, without storing it. */
  admit(incoming, intent = { type: 'apply' }) {
    const view = (object) => object && describeWorkload(object.kind, object, this.namespace);
    const write = new WorkloadUpdate(view(this.stored), view(incoming), this.settings);
    const names = (kind) =>
      [...this.objects.keys()]
        .filter((id) => id.startsWith(`${kind}/${this.namespace}/`))
        .map((id) => id.split('/')[2]);
    const listings = Object.fromEntries(write.listedKinds.map((kind) => [kind, names(kind)]));
    const read = (id) => {
      const address = addressOf(id, this.namespace);
      if (address.kind === 'secretproviderclass')
        return [id, digestMounts(this.key, address, [...this.mounts.values()])];
      const object = this.objects.get(`${address.kind}/${address.namespace}/${address.name}`);
      return [id, object ? digestSource(this.key, address, object) : null];
    };
    const sources = new Map(write.sourcesToRead(listings).map(read));
    const namespace = {
      annotations: this.namespaceAnnotations,
      enabledAt: this.enabledAt,
      resourceVersion: this.namespaceVersion,
    };
    const { facts, decision } = evaluate(write, { ...this, namespace, sources, intent });
    const patch = jsonPatch(incoming, write, decision);
    const object = jsonPatchLibrary.applyPatch(copy(incoming), copy(patch), true).newDocument;
    // The API server stores no empty map.
    for (const { metadata } of [object, object.spec.template ?? {}]) {
      if (metadata?.annotations && !Object.keys(metadata.annotations).length)
        delete metadata.annotations;
    }
    return { decision, patch, object, write, facts };
  }

  /** What `wait` would be told of the stored workload. */
  get status() {
    const { write: update, facts, decision } = this.admit(this.stored);
    return workloadStatus({ update, evaluation: { update, facts, decision } }, this.now);
  }

  /** Sets a source as a field manager would have done just now. */
  setBy(manager, source, keys = Object.keys(source.data)) {
    const time = formatTime(this.now);
    const old = this.objects.get(
      `${source.kind.toLowerCase()}/${this.namespace}/${source.metadata.name}`,
    );
    const fields = (names) => ({
      'f:data': Object.fromEntries(names.map((key) => [`f:${key}`, {}])),
    });
    const others = copy(old?.metadata.managedFields ?? []).filter(
      (each) => each.manager !== manager,
    );
    for (const { fieldsV1 } of others)
      for (const key of keys) delete fieldsV1['f:data'][`f:${key}`];
    const managedFields = [...others, { manager, time, fieldsV1: fields(keys) }];
    const creationTimestamp = old?.metadata.creationTimestamp ?? time;
    return this.set({
      ...source,
      metadata: { ...source.metadata, creationTimestamp, managedFields },
    });
  }

  /** Creates or replaces the workload. */
  write(incoming, intent?) {
    const { decision, object } = this.admit(incoming, intent);
    const template = ({ spec }) => spec.template;
    if (this.stored && !isDeepStrictEqual(template(this.stored), template(object))) this.rolls++;
    Object.assign(this, { stored: object, decision });
    return this;
  }

  /** Stores a workload as if confighash were not there. */
  existing(object) {
    this.stored = object;
    return this;
  }

  /** The controller's empty patch. */
  nudge(intent?) {
    return this.write(this.stored, intent);
  }

  annotate(annotations) {
    const next = copy(this.stored);
    next.metadata.annotations = { ...next.metadata.annotations, ...annotations };
    return this.write(copy(next));
  }

  later(ms) {
    this.now += ms;
    return this;
  }

  get stamp() {
    return stampOf(this.stored);
  }

  get record() {
    return recordOf(this.stored);
  }
}
