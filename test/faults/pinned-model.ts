// What the pods of a workload with `pin` and `on-failure: rollback` may read. It shares no code with
// confighash, and learns what is proven and what is refused from the pods alone.
// Each allowance that is marked "limit" is one that the docs state.
//
// Config is an object such as `{ a: 'good-3', b: 'bad-7', s: 'good-1' }`: the one value of each of the
// ConfigMaps `a` and `b` and of the Secret `s`. A pod is `{ uid, name, read, image, isPinned, isReady }`.

export const SECRET = 's';

/** A snapshot is made within this time of the revision that names it, unless there is a fault. */
const SNAPSHOT_MS = 1000;
/** A baseline is made within this time of an adopted workload's first rest. */
const BASELINE_MS = 3000;

export const crashes = (config) => Object.values(config).some((value) => value.startsWith('bad'));

export class PinnedExpectation {
  /** The contents that may be the last proven one. Between two rests it is unknown which. */
  #proven = new Set();
  /** It has rested with healthy pods. Before that, confighash may not have seen any. */
  #wasProven = false;
  /** When that was, if none of its pods has been pinned yet. */
  #unpinnedSince;
  /** The content that it was last seen to keep out, and whether its own pods had crashed on that. */
  #refused;
  /** A deploy has brought back content that was kept out, which pods may try once more. */
  #retried;
  /** It has a pod template that never ran healthily, so config that fails with it may stay. */
  #hasNewTemplate = false;
  /** By UID: the pods that run now. */
  #pods = new Map();
  #crashedOn = new Set();
  /** The values of ConfigMaps that its pods have crashed with, even good ones, and not run with since. */
  #suspects = new Set();
  /** The pods at the last rest. Cleared by whatever is a reason to replace one. */
  #resting = [];
  /** Pods that read refused config from the live ConfigMaps, which the user must be told. */
  #toBeNamed = new Set();
  /** By source: a value that may be on record though no pod has it. */
  #adopted = {};
  /** The sources whose last change its pods may still lack. */
  #written = new Set();

  /** When a user last gave it a new revision, and whether a ConfigMap changed right after one. */
  #revisedAt = performance.now();
  #isSnapshotRaced = false;

  /** It was created during a fault, and `hasMetWebhook` once that is over. */
  #mayBeAdopted;
  #hasMetWebhook = false;

  /** `sources` are the names that it reads. `certain` is false if the webhook may not see it created. */
  constructor(sources, image, certain = true) {
    this.#mayBeAdopted = !certain;
    this.sources = sources;
    this.configMaps = sources.filter((name) => name !== SECRET);
    this.image = image;
  }

  /** Whether a deploy would now ship config that is being kept out. */
  get isRefusing() {
    return this.#refused !== undefined;
  }

  /** Whether it has failed with this value of a ConfigMap, and not recovered with it. */
  hasFailedWith(value) {
    return this.#suspects.has(value);
  }

  /** Call this before the write, since pods can start before its answer arrives. */
  changing(source) {
    // A halt is about all that the failed workload took, which can include sources that this one lacks.
    if (source !== SECRET && !this.#refused?.isOwn) this.#refused = undefined;
    if (!this.sources.includes(source)) return;
    this.#written.add(source);
    this.#resting = [];
    if (source === SECRET) return;
    // Limit: pods that are not pinned have no way back until their baseline is made.
    if (performance.now() - this.#unpinnedSince < BASELINE_MS) this.#wasProven = false;
    this.#isSnapshotRaced ||= performance.now() - this.#revisedAt < SNAPSHOT_MS;
    // The template of that deploy has yet to run healthily, and now meets config that is really new.
    if (this.#retried) this.#hasNewTemplate = true;
    this.#refused = this.#retried = undefined;
  }

  /** `certain` is false if the webhook may not see the write. */
  deploying(image, certain) {
    this.image = image;
    this.#revisedAt = performance.now();
    this.#retried = certain ? (this.#refused ?? this.#retried) : undefined;
    // A change of the Secret that has yet to roll is new content too, which the new template may need.
    this.#hasNewTemplate ||= !this.#retried || this.#written.has(SECRET);
    this.#refused = undefined;
    this.#resting = [];
  }

  /** `kubectl rollout restart`, which ends no refusal. */
  restarting() {
    this.#revisedAt = performance.now();
    this.#resting = [];
  }

  /** The user scales it, or deletes a pod. */
  losingPods() {
    this.#resting = [];
  }

  /** Limit: a new key drops a roll that is owed, unless it is for pinned config. */
  keyReplaced(live) {
    const isPinned = [...this.#pods.values()].every((pod) => pod.isPinned) || !this.#mayBeAdopted;
    this.#adopt(live, isPinned ? [SECRET] : this.sources);
  }

  /** Limit: adoption takes it that pods have the config of that moment. */
  webhookIsBack(live) {
    if (this.#mayBeAdopted && !this.#hasMetWebhook) this.#adopt(live, this.sources);
    this.#hasMetWebhook = true;
  }

  /** Returns what is wrong with this start of a container, if anything. */
  started(pod, wasWebhookUp) {
    const isNew = !this.#pods.has(pod.uid);
    const content = this.#contentOf(pod.read);
    this.#pods.set(pod.uid, { ...pod, isExcused: this.#pods.get(pod.uid)?.isExcused });
    if (crashes(pod.read)) {
      this.#crashedOn.add(content);
      for (const name of this.configMaps) this.#suspects.add(pod.read[name]);
    }
    this.#noteUniformPods();
    if (content !== this.#refused?.content) return undefined;
    // Limit: a pod that is created while the webhook is down reads the live ConfigMaps.
    if (isNew && !wasWebhookUp && !pod.isPinned) this.#pods.get(pod.uid).isExcused = true;
    if (this.#pods.get(pod.uid).isExcused) return undefined;
    if (isNew || pod.isPinned) return `${pod.name} started on the refused ${content}`;
    this.#toBeNamed.add(pod.name);
    return undefined;
  }

  stopped(uid) {
    this.#pods.delete(uid);
    this.#noteUniformPods();
  }

  /**
   * Judges a workload whose pods no controller is about to replace. Gives `{ problem }`, or else the
   * `outcome`. `warnings` has `{ reason, message }` for each of its Warning Events, and `isBehindFailure`
   * says that another workload's failure can explain a halt.
   */
  judge({ pods, wanted, live, warnings, isBehindFailure }) {
    const isNamed = (name) => warnings.some(({ message }) => message.includes(name));
    const unnamed = [...this.#toBeNamed].find((name) => !isNamed(name));
    if (unnamed)
      return { problem: `${unnamed} restarted on refused config, and no Event names it` };

    const current = Object.fromEntries(this.sources.map((name) => [name, live[name]]));
    const broken = pods.find(({ read, isReady }) => !read || !isReady || crashes(read));
    if (broken) return this.#judgeBroken(broken, current, warnings);
    if (pods.length !== wanted) return { problem: `it has ${pods.length} of ${wanted} pods` };
    if (wanted === 0) return { outcome: 'empty' };

    const stale = pods.find(
      ({ read, image }) => image !== this.image || !this.#isCurrent(read, current, SECRET),
    );
    if (stale) return { problem: `${stale.name} missed a deploy or a change of the Secret` };

    const isCurrent = ({ read }) =>
      this.configMaps.every((id) => this.#isCurrent(read, current, id));
    const outcome = pods.every(isCurrent) ? 'current' : 'keptOut';
    // Limit: a healthy pod that started while the webhook was down keeps what it read. An Event names it.
    const judged = pods.filter(({ isPinned, name }) => isPinned || !isNamed(name));
    const contents = [...new Set(judged.map(({ read }) => this.#contentOf(read)))];
    if (!judged.every(isCurrent)) {
      if (!crashes(current) && !isBehindFailure)
        return { problem: `it runs ${contents.join(' and ')}, and missed a good change` };
      if (contents.length > 1 || !this.#proven.has(contents[0])) {
        const proven = [...this.#proven].join(' or ');
        return { problem: `it runs ${contents.join(' and ')}, but last proved ${proven}` };
      }
    }
    const replaced = this.#resting.find(
      ({ uid, read }) =>
        !pods.some((pod) => pod.uid === uid) && contents.includes(this.#contentOf(read)),
    );
    return replaced ? { problem: `${replaced.name} was replaced needlessly` } : { outcome };
  }

  /** It has come to rest with that outcome. Returns the outcome, telling a rollback from a halt. */
  rested(outcome, pods, live) {
    const content = this.#contentOf(live);
    const isOwn = this.#crashedOn.has(content);
    const wasRefusing = this.isRefusing;
    this.#toBeNamed.clear();
    if (['empty', 'failed', 'unprotected'].includes(outcome)) return outcome;
    this.#isSnapshotRaced = false;
    for (const { read } of pods)
      for (const name of this.configMaps) this.#suspects.delete(read[name]);

    const pinned = pods.filter(({ isPinned }) => isPinned);
    if (pinned.length > 0) this.#proven = new Set(pinned.map(({ read }) => this.#contentOf(read)));
    if (pinned.length > 0) this.#unpinnedSince = undefined;
    else if (!this.#wasProven) this.#unpinnedSince = performance.now();
    // Limit: there is no baseline while a pod is stale.
    this.#wasProven ||=
      pinned.length > 0 || pods.every(({ read }) => this.#contentOf(read) === content);
    this.#resting = pods;
    this.#hasNewTemplate = false;
    this.#retried = undefined;
    if (outcome === 'current') this.#written.clear();
    else this.#written.delete(SECRET);
    const isBad = this.configMaps.some((name) => crashes([live[name]]));
    const isAdopted = this.configMaps.some((name) => this.#adopted[name] === live[name]);
    this.#refused = isBad && (isOwn || !isAdopted) ? { content, isOwn } : undefined;
    if (!this.#refused || wasRefusing) return outcome;
    return isOwn ? 'rolledBack' : 'halted';
  }

  /** Pods may stay broken only where no rollback is due, and the user must then be told. */
  #judgeBroken({ name, read, isPinned }, current, warnings) {
    if (!read || !crashes(read)) return { problem: `${name} is not ready` };
    const content = this.#contentOf(read);
    if (!crashes(current)) return { problem: `${name} crashes on ${content}, which was fixed` };
    // Limit: no snapshot can be made of a ConfigMap that changes in the moment after a new revision.
    if (
      !isPinned &&
      this.#isSnapshotRaced &&
      warnings.some(({ reason }) => reason === 'SnapshotLost')
    )
      return { outcome: 'unprotected' };
    // Limit: nothing is taken back if nothing was proven, or if a new template came with new config.
    if (this.#wasProven && !this.#hasNewTemplate)
      return { problem: `${name} crashes on ${content}, and a rollback or an eviction is due` };
    // Limit: the config that a workload is adopted with is not on trial, so its crashes raise no Event.
    if (this.#mayBeAdopted && !this.#wasProven) return { outcome: 'failed' };
    return warnings.some(({ reason }) => reason === 'RolloutFailed')
      ? { outcome: 'failed' }
      : { problem: `${name} crashes on ${content}, and no Event says so` };
  }

  #adopt(live, sources) {
    for (const source of sources)
      if (this.#written.has(source)) this.#adopted[source] = live[source];
  }

  #isCurrent(read, current, source) {
    return read[source] === current[source] || this.#adopted[source] === current[source];
  }

  /** Good content on which all pods ran, however briefly, may have been proven. */
  #noteUniformPods() {
    const pods = [...this.#pods.values()];
    const contents = new Set(pods.map(({ read }) => this.#contentOf(read)));
    if (contents.size === 1 && !crashes(pods[0].read)) this.#proven.add([...contents][0]);
  }

  /** The pinned part of some config, such as `a=good-3,b=bad-7`. */
  #contentOf(config) {
    return this.configMaps.map((name) => `${name}=${config[name]}`).join(',');
  }
}
