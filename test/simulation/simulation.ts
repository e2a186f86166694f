import { isDeepStrictEqual } from 'node:util';
import { DEFAULT_SETTINGS } from '../../src/base/settings.js';
import {
  allOf,
  keyOf,
  recordOf,
  refusalOf,
  snapshotIn,
  stampOf,
  workload,
} from '../support/objects.js';
import { ApiServer, applyEdits } from './api-server.js';
import { Clock } from './clock.js';
import { Leader } from './leader.js';
import { Oracle } from './oracle.js';
import { Pods } from './pods.js';

const CALM = { delay: () => 5, fails: () => false };

/** A cluster with confighash in it, on virtual time. Tests script it, and run.ts shakes it. */
export class Simulation {
  clock = new Clock();
  counts = { events: 0, writes: 0, rolls: 0, rollbacks: 0 };
  /** What has happened, for reading after a violation. */
  log = [];
  /** The Events that the leaders have raised. */
  reports = [];
  notices = [];
  /** The names of the workloads, in the order in which they rolled for config. */
  rolled = [];
  /** Workloads that refuse confighash's writes. */
  unwritable = new Set();
  /** Gives the offset of a replica's clock. */
  skew = () => 0;
  network = { ...CALM };
  leader;
  /** Called when a workload's pods have something to do. */
  onPending = () => {};
  /** Whether a workload's pods crash on the config that they were given. */
  crashes = () => false;
  /** By name, the pod template before the present one. */
  #previous = new Map();
  /** What has been thrown, and the bugs that the controller has caught in its jobs. */
  errors = [];

  constructor({ limit = 50, settleMs = 1000, timeoutMs = 600_000, ...settings } = {}) {
    this.options = {
      settings: {
        ...DEFAULT_SETTINGS,
        maxConcurrentRollouts: limit,
        rolloutTimeout: timeoutMs,
        ...settings,
      },
      settleMs,
      snapshotGraceMs: 60_000,
      notifies: true,
    };
    this.api = new ApiServer(this.options.settings, () => this.clock.now + this.skew());
    this.api.onWrite = (...write) => this.#written(...write);
    this.oracle = new Oracle({ limit, timeoutMs }, this.clock);
    this.pods = new Pods(this.api, this.clock, (name, how) => {
      this.note(`${name}: ${how}`);
      this.oracle.ended(name, how);
    });
    this.start();
  }

  start() {
    this.leader = new Leader(this, this.network, this.skew());
  }

  stop() {
    this.leader.stop();
  }

  calm() {
    Object.assign(this.network, CALM);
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

  /** Changes some keys of a source such as `secret/db`. */
  set(id, data) {
    this.api.putSource(id, { ...this.api.sources.get(id)?.data, ...data });
  }

  /** `reads` has `secret/db` for all of a source, or `secret/db:key` for one key. */
  create(
    name,
    reads,
    {
      kind = 'Deployment',
      replicas = 2,
      annotations = undefined,
      podManagementPolicy = 'Parallel',
    } = {},
  ) {
    const parts = reads.map((read) => read.split(':'));
    const env = parts.filter(([, key]) => key).map(([id, key]) => keyOf(id, key));
    const envFrom = parts.filter(([, key]) => !key).map(([id]) => allOf(id));
    this.oracle.created(name, reads, this.api.snapshot());
    this.api.create(
      workload(kind, name, { env, envFrom, annotations, spec: { replicas, podManagementPolicy } }),
    );
  }

  delete(name) {
    this.api.delete(name);
    this.oracle.deleted(name);
  }

  edit(name, edit) {
    this.api.update(name, edit, { type: 'edit' });
  }

  annotate(name, annotations) {
    this.edit(name, (object) => applyEdits(object, { workload: annotations }));
  }

  /** Only a Deployment can be paused. `OnDelete` does the same to the others. */
  pause(name, paused = true) {
    this.edit(name, ({ kind, spec }) => {
      if (kind === 'Deployment') spec.paused = paused;
      else spec.updateStrategy = { type: paused ? 'OnDelete' : 'RollingUpdate' };
    });
  }

  isPaused(name) {
    const { spec } = this.api.get(name);
    return spec.paused === true || spec.updateStrategy?.type === 'OnDelete';
  }

  restart(name) {
    this.edit(
      name,
      ({ spec }) =>
        (spec.template.metadata.annotations['kubectl.kubernetes.io/restartedAt'] = String(
          this.clock.now,
        )),
    );
  }

  scale(name, replicas) {
    this.api.update(name, ({ spec }) => (spec.replicas = replicas));
    if (replicas === 0) this.oracle.scaledToZero(name);
    this.pods.report(name);
  }

  apply(name) {
    this.api.update(name, () => {}, { type: 'apply' });
  }

  release(name) {
    this.oracle.released(name);
    this.api.update(name, () => {}, { type: 'release' });
  }

  rollBack(name) {
    this.api.update(name, () => {}, { type: 'rollback' });
  }

  undo(name) {
    const template = this.#previous.get(name);
    if (template)
      this.api.update(name, ({ spec }) => (spec.template = JSON.parse(JSON.stringify(template))), {
        type: 'undo',
      });
  }

  makeSnapshots(name) {
    for (const snapshot of this.api.makeSnapshots(name)) this.oracle.pins.made(snapshot);
  }

  inspect(name) {
    const crashes = this.crashes(name);
    if (crashes) this.oracle.ended(name, 'failed');
    return [
      {
        name: `${name}-0`,
        stamps: { 'confighash.dev/config-hash': stampOf(this.api.get(name)) },
        createdAt: Infinity,
        isCrashLooping: crashes,
      },
    ];
  }

  /** A workload needs the snapshots of its two revisions, and those on its record. */
  snapshotUsage() {
    const needs = [...this.api.workloads].map(([name, each]) => [each, this.#previous.get(name)]);
    const text = JSON.stringify(needs);
    const names = [...this.api.sources.keys()].flatMap(
      (id) => /^configmap\/(.+-\w{12})$/.exec(id)?.[1] ?? [],
    );
    return {
      namespace: 'shop',
      snapshots: names.map((name) => ({
        name,
        uid: name,
        source: 'configmap/app',
        of: 'any',
        isOwned: true,
      })),
      named: new Set(names.filter((name) => text.includes(name))),
      owners: new Map(),
    };
  }

  deleteSnapshot(name) {
    this.note(`${name} is pruned`);
    this.api.putSource(`configmap/${name}`, undefined);
  }

  waiting(name) {
    return recordOf(this.api.get(name))?.waiting;
  }

  #written(before, after, { intent, seen }) {
    const { name, generation, annotations } = after.metadata;
    const own = (object) =>
      object && {
        ...object.spec.template.metadata.annotations,
        'confighash.dev/config-hash': '',
        'confighash.dev/pins': '',
      };
    const isDeployed = !isDeepStrictEqual(own(before), own(after));
    const isRolled = !isDeployed && stampOf(before) !== stampOf(after);
    if (before && (isDeployed || isRolled)) this.#previous.set(name, before.spec.template);
    const isReturn = this.oracle.repinned(name, {
      seen,
      intent,
      isNew: isDeployed || isRolled,
      snapshots: [before, after].map((each) => each && snapshotIn(each)),
      isRefusing: refusalOf(after) !== undefined,
    });
    if (isReturn) {
      this.counts.rollbacks++;
      this.note(`${name} went back (${intent.type})`);
    } else if (isDeployed && before) this.oracle.deployed(name, seen);
    else if (isRolled) {
      this.counts.rolls++;
      this.rolled.push(name);
      this.note(`${name} rolled (${intent.type})`);
      const isIdle = after.spec.replicas === 0 || this.isPaused(name);
      this.oracle.rolled(name, { seen, byEdit: intent.type === 'edit', isIdle, annotations });
    }
    if (isDeployed || isRolled) this.pods.templateChanged(name);
    if (generation === before?.metadata.generation) return;
    this.clock.after(this.network.delay(), () => this.pods.report(name));
    this.onPending(name);
  }
}
