// Without the file's name, tsx would load the package's TypeScript entry, which is incomplete.
import { applyPatch } from 'fast-json-patch/index.mjs';
import { describeUnmarked } from '../../../src/compat/marks.js';
import { describeWorkload } from '../../../src/kinds/workload.js';
import { CLUSTER, policyKindIn, withPolicies } from '../../../src/kube/policies.js';
import { referenceTo } from '../../../src/kube/workloads.js';
import { pinningPatch, pinsOfPod } from '../../../src/pinning/pod.js';
import { snapshotOf } from '../../../src/pinning/snapshot.js';
import { describeConfigPolicy } from '../../../src/policy/config-policy.js';
import { withEviction } from '../../../src/policy/eviction.js';
import { HashKey } from '../../../src/sources/key.js';
import { digestSource, originOf } from '../../../src/sources/source.js';
import { editsFor } from '../../../src/stamping/patch.js';
import { evaluate } from '../../../src/stamping/rule.js';
import { unmadeSnapshots } from '../../../src/stamping/snapshots.js';
import { WorkloadUpdate } from '../../../src/stamping/update.js';
import { applyEdits, copy } from '../cluster/api-server.js';
import { inNamespace, locateSource, nameOf } from '../cluster/names.js';

/** The same few digests are asked for again and again, and would take a fifth of a run's time. */
class CachingKey extends HashKey {
  digest(purpose, fields, bytes) {
    if (bytes) return super.digest(purpose, fields, bytes);
    const [known, id] = [(this.known ??= new Map()), [purpose, ...fields].join('\n')];
    if (!known.has(id)) known.set(id, super.digest(purpose, fields));
    return known.get(id);
  }
}

const described = new WeakMap();

function describePolicy(scope, policy) {
  const { name, spec } = policy;
  if (!described.has(policy))
    described.set(policy, describeConfigPolicy(policyKindIn(scope), { metadata: { name }, spec }));
  return described.get(policy);
}

/** The real rule and the real pinning of pods, on what the model's API server holds. */
export class Webhook {
  #keys = 1;
  key = new CachingKey(Buffer.alloc(32, this.#keys));
  #digests = new WeakMap();

  /** `now` gives the clock of whichever replica answers. */
  constructor(api, settings, now) {
    Object.assign(this, { api, settings, now });
  }

  replaceKey() {
    this.key = new CachingKey(Buffer.alloc(32, ++this.#keys));
    this.#digests = new WeakMap();
  }

  describe(object) {
    const describe = this.settings.observe ? describeUnmarked : describeWorkload;
    const workload = object && withEviction(describe(object.kind, object), this.settings);
    return workload && this.settings.policies
      ? { ...workload, labels: object.metadata.labels }
      : workload;
  }

  unchanged(name) {
    const update = WorkloadUpdate.unchanged(this.describe(this.api.get(name)), this.settings);
    return update.under(this.namespace(update.incoming.namespace));
  }

  namespace(name) {
    const { namespaces, policies, arePoliciesUnreadable: isUnreadable } = this.api;
    const namespace = { annotations: namespaces[name], labels: { team: name }, enabledAt: 0 };
    if (!this.settings.policies) return namespace;
    const listIn = (scope) => ({
      policies: policies
        .filter((each) => (each.namespace ?? CLUSTER) === scope)
        .sort((a, b) => (a.name < b.name ? -1 : 1))
        .map((each) => describePolicy(scope, each)),
      isUnreadable,
    });
    return withPolicies(namespace, [CLUSTER, name].map(listIn));
  }

  read(id) {
    const { object } = this.api.sources.get(id) ?? {};
    if (!object) return null;
    if (!this.#digests.has(object))
      this.#digests.set(
        object,
        digestSource(this.key, originOf(locateSource(id), object), object, this.settings.policies),
      );
    return this.#digests.get(object);
  }

  readFor(update) {
    const { namespace } = update.incoming;
    const ids = update.under(this.namespace(namespace)).sourcesToRead();
    const sources = new Map(ids.map((id) => [id, this.read(inNamespace(namespace, id))]));
    return { key: this.key, sources, namespace: this.namespace(namespace), now: this.now() };
  }

  /** Edits `object`. Undefined if it lets the write pass without reading the sources. */
  admit(stored, object, intent) {
    const sent = new WorkloadUpdate(this.describe(stored), this.describe(object), this.settings);
    const update = sent.under(this.namespace(sent.incoming.namespace));
    const user = this.settings.changes ? 'someone' : undefined;
    const isEdit = intent.type === 'edit' || intent.type === 'undo';
    if (isEdit && update.changesNothing && update.record?.keyId === this.key.id) return undefined;
    const { decision } = evaluate(update, { ...this.readFor(update), intent, user });
    applyEdits(object, editsFor(update, decision));
    return { warnings: decision.warnings };
  }

  /** A pod is pinned to all of its snapshots, or to none. */
  admitPod(pod) {
    const pins = pinsOfPod(pod);
    if (!pins) return pod;
    const { namespace } = pod.metadata;
    const isThere = (name) => this.api.sources.has(inNamespace(namespace, `configmap/${name}`));
    const hasAll = () => Object.values(pins.sources).every(isThere);
    if (!hasAll()) this.makeSnapshots(nameOf({ namespace, name: pins.of.split('/')[1] }));
    return hasAll() ? this.pin(pod) : pod;
  }

  /** The pod as it would be admitted if all its snapshots were there. */
  pin(pod) {
    const pins = pinsOfPod(pod);
    return pins ? applyPatch(copy(pod), pinningPatch(pod, pins)).newDocument : pod;
  }

  makeSnapshots(name) {
    const update = this.unchanged(name);
    const { namespace } = update.incoming;
    for (const { dependency, pins } of unmadeSnapshots(update, this.readFor(update))) {
      const live = this.api.sources.get(inNamespace(namespace, dependency.id))?.object;
      const owner = referenceTo(update.incoming);
      const { metadata, data } = snapshotOf(live, dependency, pins, owner);
      this.api.putSource(inNamespace(namespace, `configmap/${metadata.name}`), data, metadata);
    }
  }
}
