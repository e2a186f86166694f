import { isDeepStrictEqual } from 'node:util';
import { DEFAULT_SETTINGS } from '../../src/base/settings.js';
import { allOf, keyOf, mounting, recordOf, workload } from '../support/objects.js';
import { Clock } from './clock.js';
import { ApiServer, applyEdits, copy, NotFound } from './cluster/api-server.js';
import { ControllerManager } from './cluster/controller-manager.js';
import { Kubelet, podFrom } from './cluster/kubelet.js';
import { locate, nameOf, readsOf } from './cluster/names.js';
import { Leader } from './confighash/leader.js';
import { waitResult } from './confighash/wait.js';
import { Webhook } from './confighash/webhook.js';
import { Oracle } from './oracle/oracle.js';

const CALM = { delay: () => 5, fails: () => false };
const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';
/** The longest that the leader backs off from a workload that it can't write. */
const BACK_OFF_MS = 30_000;

/** A container's fields for reads such as `secret/db`, or `secret/db:key` for one key. */
function referencesFor(reads) {
  const parts = reads.map((read) => read.split(':'));
  return copy({
    env: parts.filter(([, key]) => key).map(([id, key]) => keyOf(id, key)),
    envFrom: parts.filter(([, key]) => !key).map(([id]) => allOf(id)),
  });
}

/** A cluster with confighash in it, on virtual time. Tests script it, and episode.ts shakes it. */
export class Simulation {
  clock = new Clock();
  counts = { events: 0, writes: 0, rolls: 0, rollbacks: 0, evictions: 0, pods: 0, logWrites: 0 };
  /** What has happened, for reading after a violation. */
  log = [];
  /** The Events that the leaders have raised. */
  reports = [];
  notices = [];
  /** The stored ConfigChanges, by namespace and name. Undefined while their CRD is absent. */
  changes = new Map();
  /** The names of the workloads, in the order in which they rolled for config. */
  rolled = [];
  /** Workloads that refuse confighash's writes. */
  unwritable = new Set();
  /** Gives the offset of a replica's clock. */
  skew = () => 0;
  /** `delay()` is in milliseconds. */
  network = { ...CALM };
  leader;
  /** What has been thrown, and the bugs that the controller has caught in its jobs. */
  errors = [];
  /** By the name of a workload, or `*` for all: until when a fault keeps the leader from acting. */
  #disturbedUntil = new Map();

  constructor({
    limit = 50,
    settleMs = 1000,
    timeoutMs = 600_000,
    retentionMs = 30 * 86_400_000,
    ...flags
  } = {}) {
    const { clock } = this;
    const settings = {
      ...DEFAULT_SETTINGS,
      maxConcurrentRollouts: limit,
      rolloutTimeout: timeoutMs,
      ...flags,
    };
    this.options = {
      settings,
      settleMs,
      snapshotGraceMs: 60_000,
      changesRetentionMs: retentionMs,
      notifies: true,
    };
    const api = (this.api = new ApiServer(clock));
    this.webhook = api.webhook = new Webhook(api, settings, () => clock.now + this.skew());
    api.onWrite = (...write) => this.#written(...write);
    const kubelet = (this.kubelet = new Kubelet(api, clock, (...news) =>
      this.#podChanged(...news),
    ));
    this.manager = new ControllerManager({
      api,
      kubelet,
      clock,
      delay: () => this.network.delay(),
      onSync: (name) => this.oracle.observe(name, this.manager.controllers.get(name).hasTimedOut),
    });
    this.oracle = new Oracle(this, { limit, timeoutMs, evicts: settings.evict });
    this.start();
  }

  note(text) {
    this.log.push(`${(this.clock.now % 86_400_000) / 1000} ${text}`);
  }

  /** Fails the run if this work throws. */
  expect(work) {
    work.catch((error) => this.errors.push(error));
  }

  async run(ms) {
    await this.clock.advance(ms);
    if (this.errors.length > 0) throw new Error(this.errors[0].stack ?? this.errors[0].message);
  }

  // Faults.

  start() {
    this.note('the leader is up');
    this.disturb(0);
    this.leader = new Leader(this, this.skew());
  }

  stop() {
    this.note('the leader is down');
    this.leader.stop();
  }

  calm() {
    Object.assign(this.network, CALM);
  }

  /** The key's Secret is deleted, and confighash makes a new key. */
  loseKey() {
    this.webhook.replaceKey();
    this.oracle.keyLost();
    this.disturb(0);
    this.leader.send({ type: 'key', key: this.webhook.key });
  }

  refuseWrites(name, ms) {
    this.unwritable.add(name);
    this.disturb(ms + BACK_OFF_MS, name);
    this.clock.after(ms, () => this.unwritable.delete(name));
  }

  hidePolicies(ms) {
    this.note(`the policies can't be listed for ${ms} ms`);
    this.api.setPoliciesUnreadable(true);
    this.disturb(ms + BACK_OFF_MS);
    this.clock.after(ms, () => this.api.setPoliciesUnreadable(false));
  }

  disturb(ms, name = '*') {
    const until = Math.max(this.#disturbedUntil.get(name) ?? 0, this.clock.now + ms);
    this.#disturbedUntil.set(name, until);
  }

  /** Since when nothing has kept the leader from seeing and writing this workload. */
  undisturbedSince(name) {
    if (!this.leader.alive || this.unwritable.has(name)) return Infinity;
    return Math.max(this.#disturbedUntil.get('*'), this.#disturbedUntil.get(name) ?? 0);
  }

  // What users do.

  /** Changes some keys of a source such as `secret/db`. */
  set(id, data) {
    this.put(id, { ...this.api.sources.get(id)?.data, ...data });
  }

  /** Without `data` it deletes the source. */
  put(id, data) {
    this.note(`${id} = ${JSON.stringify(data)}`);
    this.api.putSource(id, data);
    this.oracle.sourceChanged(id);
  }

  /** `spec` has more fields of the workload, such as `strategy`. `reloads` is a ConfigMap to mount and reload. */
  create(
    name,
    reads,
    {
      kind = 'Deployment',
      annotations = undefined,
      labels = undefined,
      reloads = undefined,
      ...spec
    } = {},
  ) {
    const { namespace, name: own } = locate(name);
    this.note(`${name} is a ${kind} that reads ${reads} ${JSON.stringify([spec, annotations])}`);
    this.api.create(
      workload(kind, own, {
        ...referencesFor(reads),
        ...(reloads && mounting(reloads)),
        annotations: reloads
          ? { ...annotations, 'confighash.dev/reload-sources': reloads }
          : annotations,
        metadata: { namespace, ...(labels && { labels }) },
        spec: { replicas: 2, podManagementPolicy: 'Parallel', revisionHistoryLimit: 1, ...spec },
      }),
    );
  }

  /** `id` is such as `shop/api`, or `freeze` for the cluster's. Without `spec` it is deleted. */
  policy(id, spec?) {
    const [name, namespace] = id.split('/').reverse();
    this.note(`policy ${id} = ${JSON.stringify(spec)}`);
    this.api.putPolicy({ namespace, name }, spec);
  }

  delete(name) {
    this.oracle.deleted(name);
    this.api.delete(name);
  }

  edit(name, edit) {
    this.api.update(name, edit, { type: 'edit' });
  }

  annotate(name, annotations) {
    this.note(`${name} is annotated ${JSON.stringify(annotations)}`);
    this.edit(name, (object) => applyEdits(object, { workload: annotations }));
  }

  /** Only a Deployment can be paused. `OnDelete` does the same to the others. */
  pause(name, paused = true) {
    this.note(`${name} is ${paused ? 'paused' : 'resumed'}`);
    this.edit(name, ({ kind, spec }) => {
      if (kind === 'Deployment') spec.paused = paused;
      else spec.updateStrategy = { type: paused ? 'OnDelete' : 'RollingUpdate' };
    });
  }

  restart(name) {
    const template = { [RESTARTED_AT]: String(this.clock.now) };
    this.edit(name, (object) => applyEdits(object, { template }));
  }

  /** Applies a manifest with another image, or other references. */
  deploy(name, { image = undefined, reads = undefined }) {
    const changes = { ...(image && { image }), ...(reads && referencesFor(reads)) };
    const edit = ({ spec }) => Object.assign(spec.template.spec.containers[0], changes);
    this.note(`${name} gets ${image ?? reads}`);
    this.api.update(name, edit, { type: 'apply' });
  }

  scale(name, replicas) {
    this.note(`${name} is scaled to ${replicas}`);
    this.api.update(name, ({ spec }) => (spec.replicas = replicas));
  }

  apply(name) {
    this.api.update(name, () => {}, { type: 'apply' });
  }

  release(name) {
    this.api.update(name, () => {}, { type: 'release' });
  }

  /** What `confighash roll` sends for these sources, such as `secret/db`. */
  roll(name, sources, { reason = 'it has leaked', allAtOnce = undefined } = {}) {
    this.note(`${name} must roll for ${sources}${allAtOnce ? ', all at once' : ''}`);
    const workload = { 'confighash.dev/roll': JSON.stringify({ reason, sources, allAtOnce }) };
    this.api.update(name, (object) => applyEdits(object, { workload }), {
      type: 'roll',
      sources,
      allAtOnce,
    });
  }

  rollBack(name) {
    this.api.update(name, () => {}, { type: 'rollback' });
  }

  undo(name) {
    const { template } = this.manager.controllers.get(name).revisions.at(-2) ?? {};
    if (template)
      this.api.update(name, ({ spec }) => (spec.template = copy(template)), { type: 'undo' });
  }

  /** Deletes all the snapshots that a workload owns. */
  deleteSnapshots(name) {
    const { uid } = this.api.get(name).metadata;
    this.oracle.snapshotsDeleted(name);
    for (const [id, { object }] of this.api.sources)
      if (object.metadata.ownerReferences?.[0].uid === uid) this.put(id, undefined);
  }

  /** One look of `confighash wait`. */
  wait(name) {
    const result = waitResult(this, name);
    if (this.oracle.couldFoolWait(name)) this.oracle.count('a wait beside old or unready pods');
    if (result === 'done') this.oracle.waitPassed(name);
    return result;
  }

  waiting(name) {
    return recordOf(this.api.get(name))?.waiting;
  }

  // What the leader does, apart from writing to workloads.

  report(name, report) {
    this.note(`${name}: Event ${report.reason}: ${report.message}`);
    this.reports.push({ name, ...report });
    this.oracle.reported(name, report);
  }

  evict(name, uid) {
    const pod = this.api.podsOf(name).find((each) => each.uid === uid);
    if (!pod) throw new NotFound();
    this.counts.evictions++;
    this.oracle.evicted(pod);
    this.kubelet.delete(pod);
  }

  prune(id, uid) {
    if (this.api.sources.get(id)?.object.metadata.uid !== uid) return;
    this.note(`${id} is pruned`);
    this.api.putSource(id, undefined);
  }

  /** What a new pod would read, with the names of snapshots where the pod webhook puts those. */
  readsOfNewPod(object) {
    const pod = this.webhook.pin(podFrom(object, { template: object.spec.template }));
    return readsOf(pod, object.metadata.namespace);
  }

  #podChanged(pod, news) {
    const values = news === 'running' ? ` on ${pod.values.join(' ')}` : '';
    this.note(`${pod.owner}: pod ${pod.name} (${pod.revision.hash}) is ${news}${values}`);
    this.counts.pods += Number(news === 'creating');
    this.oracle.podChanged(pod, news);
    this.manager.wake(pod.owner);
  }

  #written(before, after, write) {
    const name = nameOf(after.metadata);
    const kind = kindOfWrite(before, after, write.intent);
    if (kind === 'roll') this.rolled.push(name);
    this.counts.rolls += Number(kind === 'roll');
    this.counts.rollbacks += Number(kind === 'rollback' || kind === 'undo');
    if (write.intent) {
      const how = [write.intent.type, write.seen ? [] : 'unseen', write.warnings].flat();
      this.note(`${name}: ${kind ?? 'no new revision'} (${how.join('; ')})`);
    }
    this.oracle.written(name, { ...write, kind, isStored: !isDeepStrictEqual(before, after) });
  }
}

/** Why the pod template has changed. Undefined if it hasn't. */
function kindOfWrite(before, after, intent) {
  if (!before) return 'create';
  const [old, template] = [before.spec.template, after.spec.template];
  if (isDeepStrictEqual(old, template)) return undefined;
  if (intent.type === 'undo' || intent.type === 'rollback') return intent.type;
  if (!isDeepStrictEqual(old.spec, template.spec)) return 'deploy';
  const restartedAt = ({ metadata }) => metadata.annotations?.[RESTARTED_AT];
  return restartedAt(old) === restartedAt(template) ? 'roll' : 'restart';
}
