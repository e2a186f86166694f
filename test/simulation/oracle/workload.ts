import { isActive, isReady } from '../cluster/kubelet.js';
import { locate, readsOf } from '../cluster/names.js';
import { areSame, from, inConfigMaps, readBy, sourcesOf, valuesOf } from './values.js';

/** Equal for pod templates that Kubernetes takes for one revision. */
const identityOf = ({ metadata, spec }) =>
  JSON.stringify([spec, Object.entries(metadata.annotations ?? {}).sort()]);

/**
 * What the oracle knows of one workload. A config is what one revision gives to its pods:
 *
 * - `values`, `reads` and `image`
 * - `snapshots`: by source, the ConfigMap that its pods are pointed at
 * - `isReturn`: a rollback or an undo has brought its ConfigMaps
 * - `proof`: `likely` once its pods have run on it, and `certain` once confighash must have seen that
 */
export class Workload {
  config;
  /** The configs that have a proof, oldest first. */
  proven = [];
  /** See refusals.ts and waves.ts. */
  refusal;
  trial;
  /** The sources that confighash will record as it finds them. */
  unrecorded = new Set();
  /** The Events that it has had: `{ at, type, reason, message }`. */
  events = [];
  /** By value, when confighash last wrote to it while the source held that. */
  actedOn = new Map();
  /** When its status last changed. */
  movedAt = 0;
  /** By its values, when a pod was first ready on a config. */
  readySince = new Map();
  /** When it last had no pods that a roll would replace. */
  idleAt = 0;
  /** Its present revision is from before the key, or from a write that confighash missed. */
  isAdopted = false;
  /** See stages.ts. */
  urgent;
  #configs = new Map();
  #identities = new WeakMap();

  constructor(name, api) {
    Object.assign(this, { name, api, namespace: locate(name).namespace });
  }

  get object() {
    return this.api.get(this.name);
  }

  get pods() {
    return this.api.podsOf(this.name);
  }

  get reads() {
    return readsOf(this.object.spec.template, this.namespace);
  }

  /** What users have set for it, as text. */
  setting(name, state = this.api) {
    return this.origin(name, state)?.text;
  }

  /** The annotation or the policy that decides a setting. */
  origin(name, { namespaces, policies } = this.api) {
    const { annotations, labels } = this.object.metadata;
    const annotated = (all) => ({ text: all?.[`confighash.dev/${name}`] });
    const selecting = policies
      .filter(({ namespace = this.namespace }) => namespace === this.namespace)
      .filter(({ spec }) => [undefined, labels?.tier].includes(spec.selector?.matchLabels.tier))
      .filter(({ spec }) =>
        [undefined, this.namespace].includes(spec.namespaceSelector?.matchLabels.team),
      )
      .sort((a, b) => a.name.localeCompare(b.name))
      .map((policy) => ({ policy, text: policy.spec[name]?.toString() }));
    const clusterWide = selecting.filter(({ policy }) => !policy.namespace);
    return [
      ...clusterWide.filter(({ policy }) => policy.spec.enforce),
      annotated(annotations),
      ...selecting.filter(({ policy }) => policy.namespace),
      annotated(namespaces[this.namespace]),
      ...clusterWide,
    ].find(({ text }) => text !== undefined);
  }

  get soakMs() {
    return parseInt(this.setting('soak') ?? '0') * 1000;
  }

  get isOnDelete() {
    return this.object.spec.updateStrategy?.type === 'OnDelete';
  }

  get isPinned() {
    return Object.keys(this.config.snapshots).length > 0;
  }

  get hasSnapshots() {
    return Object.values(this.config.snapshots).every((id) => this.api.sources.has(id));
  }

  live(sources = this.api.sources) {
    return valuesOf(this.config.reads, sources);
  }

  /** The sources that are there, and hold other values than its config has. */
  differing(sources = this.api.sources) {
    const live = this.live(sources);
    return sourcesOf(live).filter((id) => !areSame(from(id, live), from(id, this.config.values)));
  }

  use(config) {
    this.config = config;
    this.#configs.set(identityOf(this.object.spec.template), config);
  }

  /** The config of the revision that a pod was made from. */
  configOf({ revision }) {
    if (!this.#identities.has(revision))
      this.#identities.set(revision, identityOf(revision.template));
    return this.#configs.get(this.#identities.get(revision));
  }

  /** Whether a pod's revision has the values of the present one. */
  isOnConfig(pod) {
    return areSame(this.configOf(pod).values, this.config.values);
  }

  /** Its ready pods, once no pod has other config. */
  get readyPods() {
    const pods = this.pods.filter(isActive);
    return pods.every((pod) => this.isOnConfig(pod)) ? pods.filter(isReady) : [];
  }

  /** Whether the pod's container has read what the present revision takes from its ConfigMaps. */
  runsConfigMaps({ values }) {
    return values !== undefined && areSame(inConfigMaps(values), inConfigMaps(this.config.values));
  }

  /** An `OrderedReady` StatefulSet replaces no pod while one is unready. */
  get isStuck() {
    const { kind, spec } = this.object;
    const isOrdered = kind === 'StatefulSet' && spec.podManagementPolicy !== 'Parallel';
    return isOrdered && this.pods.filter(isActive).filter(isReady).length < spec.replicas;
  }

  /** The same by its status, which follows the pods a moment later. */
  get seemsStuck() {
    const { kind, spec, status } = this.object;
    const isOrdered = kind === 'StatefulSet' && spec.podManagementPolicy !== 'Parallel';
    return isOrdered && status?.readyReplicas < spec.replicas;
  }

  /** Whether two configs agree in the ConfigMap values that the present revision reads. */
  hasSameConfigMaps(a, b) {
    const [first, second] = [a, b].map(({ values }) => readBy(this.config.reads, values));
    return areSame(inConfigMaps(first), inConfigMaps(second));
  }

  /** The configs of which confighash may take any for the last proven one. Newest first. */
  lastProven(isEligible = () => true) {
    const proven = this.proven.filter(isEligible).reverse();
    const certain = proven.findIndex(({ proof }) => proof === 'certain');
    return certain < 0 ? proven : proven.slice(0, certain + 1);
  }

  /** Whether an Event has said that it is halted, since its last revision. */
  get wasHalted() {
    return this.events.some(({ at, reason }) => reason === 'RolloutHalted' && at >= this.revisedAt);
  }

  /** Whether it has had a Warning since then whose message passes the test. */
  wasWarned(since, test) {
    return this.events.some(
      ({ at, type, message }) => at >= since && type === 'Warning' && test(message),
    );
  }
}
