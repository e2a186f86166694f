import { Kubelet } from '../../dev/cluster/kubelet/kubelet.js';
import { waitFor } from '../../dev/cluster/process.js';
import { listChanges } from '../../src/kube/changes.js';
import { hasStatus } from '../../src/kube/client/errors.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { configMap, reading, secret, workload } from '../support/objects.js';
import { isReady } from '../support/running-scene.js';
import { Scene } from '../support/scene.js';
import { isIdle } from './idle.js';
import { crashes, PinnedExpectation, SECRET } from './pinned-model.js';

const CONFIG_MAPS = ['a', 'b'];
const READS = [['a'], ['a', 'b'], ['a', SECRET], ['b', SECRET], ['a', 'b', SECRET]];
const NODES = 2;
const MAX_WORKLOADS = 3;
/** The API server gives a pod its creation time, in whole seconds, after up to 5 s with the webhook. */
const ADMISSION_MS = 6000;

const ON_DELETE = { updateStrategy: { type: 'OnDelete' } };
const SHAPES = [
  [3, { kind: 'Deployment', spec: {} }],
  [1, { kind: 'Deployment', spec: { strategy: { type: 'Recreate' } } }],
  [2, { kind: 'StatefulSet', spec: {} }],
  [1, { kind: 'StatefulSet', spec: { podManagementPolicy: 'Parallel' } }],
  [0.5, { kind: 'StatefulSet', spec: ON_DELETE }],
  [2, { kind: 'DaemonSet', spec: {} }],
  [0.5, { kind: 'DaemonSet', spec: ON_DELETE }],
];

/** A namespace of pinned workloads with pods, which does random things and asks the model. */
export class PinnedTenant {
  #scene;
  #kubelet;
  #random;
  #result;
  /** By name: `{ name, kind, spec, wanted, model }`. */
  #apps = new Map();
  #deleted = [];
  #live = {};
  #lastGood = {};
  /** By UID: what the model is told of a pod's last start. */
  #started = new Map();
  #log = [];
  #counter = 0;
  #isFaulty = false;
  #faultEndedAt = 0;
  #operatedAt = 0;
  #restlessSince;

  /** It adds its container starts, outcomes and violations to `result`. */
  static async open(plane, random, result) {
    const tenant = new PinnedTenant();
    tenant.#random = random;
    tenant.#result = result;
    tenant.#scene = await Scene.open(plane);
    tenant.#scene.close();
    tenant.#kubelet = await Kubelet.start(plane.client, {
      namespace: tenant.#scene.namespace,
      nodes: NODES,
      backOffMs: 200,
      start: (started) => tenant.#onStart(started),
      stop: ({ metadata }) => tenant.#apps.get(metadata.labels.app)?.model.stopped(metadata.uid),
    });
    await tenant.#startOver();
    return tenant;
  }

  close() {
    this.#kubelet.stop();
  }

  /** How long ago it was first disturbed, if it has not come to rest since. */
  get restlessMs() {
    return Date.now() - (this.#restlessSince ?? Date.now());
  }

  faultBegan(name) {
    this.#note(`FAULT: ${name}`);
    this.#isFaulty = true;
  }

  faultEnded() {
    this.#note('the fault has ended');
    this.#isFaulty = false;
    this.#faultEndedAt = Date.now();
    for (const { model } of this.#apps.values()) model.webhookIsBack(this.#live);
  }

  keyReplaced() {
    for (const { model } of this.#apps.values()) model.keyReplaced(this.#live);
  }

  /** One random operation. Any failure of it is a failure of the test. */
  async operate() {
    const { pick, weighted } = this.#random;
    const app = pick([...this.#apps.values()]);
    const source = pick(CONFIG_MAPS);
    const bad = pick(CONFIG_MAPS.filter((name) => crashes([this.#live[name]])));
    // With `OnDelete`, a new template alone replaces no pod.
    const rolls = app.spec !== ON_DELETE;
    await weighted([
      [6, () => this.#write(source, this.#value('good'))],
      [bad ? 2 : 14, () => this.#write(source, this.#value('bad'))],
      [bad ? 3 : 0, () => this.#write(bad, this.#value('good'))],
      [bad ? 3 : 0, () => this.#write(bad, this.#lastGood[bad])],
      [4, () => this.#write(SECRET, this.#value('good'))],
      [app.wanted === 0 ? 20 : 7, () => this.#scale(app)],
      [this.#isFaulty ? 15 : 6, () => this.#deletePod(app)],
      [3, () => this.#killContainer(app)],
      [rolls ? 3 : 0, () => this.#restart(app)],
      [rolls ? (app.model.isRefusing ? 6 : 2) : 0, () => this.#deploy(app)],
      [3, () => this.#reapply(app)],
      [1, () => this.#delete(app).then(() => this.#create())],
    ])();
    this.#disturbed();
  }

  async fixConfig() {
    for (const name of CONFIG_MAPS)
      if (crashes([this.#live[name]]) || this.#isLeftHalted(name))
        await this.#write(name, this.#value('good'));
    this.#disturbed();
  }

  /**
   * Whether every workload is at rest in a state that the model allows. It is a violation if that is
   * not so `patienceMs` after the last operation and the last fault, and the namespace then starts over.
   */
  async check(patienceMs) {
    const notYet = async (app, problem) => {
      if (Date.now() - Math.max(this.#operatedAt, this.#faultEndedAt) < patienceMs) return false;
      await this.#report(app, problem);
      await this.#startOver();
      return false;
    };
    const verdicts = [];
    for (const app of this.#apps.values()) {
      const verdict = await this.#judge(app);
      if (verdict.problem) return notYet(app, verdict.problem);
      verdicts.push({ app, ...verdict });
    }
    // One workload's failure can halt or free another, so confighash must be done with all at once.
    // One without pods goes last, and so may stay queued for as long as the others are halted.
    for (const { app, stored } of verdicts)
      if (!(await isIdle(this.#scene, stored, { mayQueue: app.wanted === 0 })))
        return notYet(app, 'confighash still owes it a write');
    const { outcomes } = this.#result;
    const states = verdicts.map(({ app, outcome, pods }) => {
      const state = app.model.rested(outcome, pods, this.#live);
      outcomes[state] = (outcomes[state] ?? 0) + 1;
      return `${app.name} ${state}`;
    });
    this.#note(`AT REST: ${states.join(', ')}`);
    this.#restlessSince = undefined;
    return true;
  }

  /** Once all pods are current, no entry in the log of changes may be under way. */
  async checkLog(patienceMs) {
    const { plane, namespace } = this.#scene;
    const check = async () => {
      const all = await listChanges(plane.client, namespace);
      const open = all.filter(({ status }) => status.counts.Waiting ?? status.counts.Rolling);
      if (open.length > 0) throw new Error(JSON.stringify(open));
      return all.length;
    };
    const logged = await waitFor(`the log of ${namespace} to be finished`, check, patienceMs).catch(
      ({ message }) => (this.#result.violations.push(message), 0),
    );
    this.#result.logEntries = (this.#result.logEntries ?? 0) + logged;
  }

  async #startOver() {
    for (const app of [...this.#apps.values()]) await this.#delete(app);
    for (const name of [...CONFIG_MAPS, SECRET]) await this.#write(name, this.#value('good'));
    while (this.#apps.size < MAX_WORKLOADS) await this.#create();
    this.#restlessSince = this.#operatedAt = Date.now();
  }

  async #judge(app) {
    const { client } = this.#scene.plane;
    const stored = await this.#scene.get(manifestOf(app));
    const listed = await this.#podsOf(app);
    if (listed.some(({ metadata }) => metadata.deletionTimestamp))
      return { problem: 'a pod is terminating' };
    const pods = listed.map((pod) => ({
      name: pod.metadata.name,
      ...this.#started.get(pod.metadata.uid),
      isReady: isReady(pod),
    }));
    const isBehindFailure = app.model.configMaps.some(
      (name) => this.#isReadWithBadValue(name) || this.#isLeftHalted(name),
    );
    const facts = { pods, wanted: app.wanted, live: this.#live, isBehindFailure };
    let verdict = app.model.judge({ ...facts, warnings: [] });
    // Events are slow to list, and can only excuse a pod that is broken, unpinned or gone.
    if (verdict.problem && (/no Event/.test(verdict.problem) || pods.some(isUnpinned))) {
      const fieldSelector = `involvedObject.uid=${stored.metadata.uid},type=Warning`;
      const path = resourcePath('v1', 'events', this.#scene.namespace);
      const { items } = await client.list(path, { query: { fieldSelector } });
      verdict = app.model.judge({ ...facts, warnings: items });
    }
    if (
      !verdict.problem &&
      !['failed', 'unprotected'].includes(verdict.outcome) &&
      !isComplete(stored, app.wanted)
    )
      verdict = { problem: 'its rollout is unfinished' };
    return { ...verdict, stored, pods };
  }

  /** Whether a reader of this ConfigMap would crash on the live config. */
  #isReadWithBadValue(name) {
    return [...this.#apps.values()].some(
      ({ model: { configMaps } }) =>
        configMaps.includes(name) && crashes(configMaps.map((each) => this.#live[each])),
    );
  }

  /** Limit: a halt stays if the failed workload is deleted or scaled to zero, since it can't recover. */
  #isLeftHalted(name) {
    const empty = [...this.#apps.values()].filter(({ wanted }) => wanted === 0);
    return [...this.#deleted, ...empty].some(({ model }) => model.hasFailedWith(this.#live[name]));
  }

  #onStart({ pod: { metadata, spec }, container, env, files }) {
    const read = { ...env, ...(files['/config/b'] && { b: files['/config/b'] }) };
    const names = [
      ...container.envFrom.map(({ configMapRef }) => configMapRef?.name),
      ...(spec.volumes ?? []).map((volume) => volume.configMap?.name),
    ];
    const isPinned = !names.some((name) => CONFIG_MAPS.includes(name));
    const pod = { uid: metadata.uid, name: metadata.name, image: container.image, read, isPinned };
    const text = `${pod.name} reads ${Object.values(read).join(' ')}${isPinned ? '' : ', unpinned'}`;
    if (this.#started.get(pod.uid)?.text !== text) this.#note(`    ${text}`);
    this.#started.set(pod.uid, { ...pod, text });
    this.#result.containerStarts++;

    const createdAt = Date.parse(metadata.creationTimestamp);
    const wasWebhookUp = !this.#isFaulty && createdAt > this.#faultEndedAt + ADMISSION_MS;
    const app = this.#apps.get(metadata.labels.app);
    const problem = app?.model.started(pod, wasWebhookUp);
    if (problem) this.#violation(app, problem);
    return crashes(read) ? 'crash' : 'ready';
  }

  async #write(name, value) {
    this.#note(`${name} = ${value}`);
    for (const { model } of this.#apps.values()) model.changing(name);
    this.#live[name] = value;
    if (!crashes([value])) this.#lastGood[name] = value;
    await this.#scene.put((name === SECRET ? secret : configMap)(name, { [name]: value }));
  }

  async #create() {
    const { pick, weighted } = this.#random;
    const model = new PinnedExpectation(pick(READS), 'app:0', !this.#isFaulty);
    const app = { name: this.#value('app'), ...weighted(SHAPES), wanted: 1, model };
    this.#apps.set(app.name, app);
    this.#note(`create ${app.kind} ${app.name} ${JSON.stringify([model.sources, app.spec])}`);
    if (app.kind === 'DaemonSet') await this.#labelNodes(app);
    await this.#scene.put(manifestOf(app, this.#nodeLabel(app)));
  }

  async #delete(app) {
    this.#note(`delete ${app.name}`);
    this.#apps.delete(app.name);
    this.#deleted.push(app);
    await this.#scene.delete(manifestOf(app));
    if (app.kind === 'DaemonSet') await this.#labelNodes({ ...app, wanted: 0 });
  }

  async #deploy(app) {
    const mustWarn = app.model.isRefusing && !this.#isFaulty;
    app.model.deploying(this.#value('app'), !this.#isFaulty);
    this.#note(`deploy ${app.name} with the image ${app.model.image}`);
    const manifest = manifestOf(app, this.#nodeLabel(app));
    if (!mustWarn) return this.#scene.put(manifest);
    const apply = ['apply', '--server-side', '--field-manager=test', '--validate=false', '-f-'];
    const { stderr } = await this.#scene.kubectl(apply, manifest);
    if (!/^Warning: .*configmap\//m.test(stderr))
      this.#violation(app, 'a deploy shipped refused config without a warning');
  }

  #reapply(app) {
    this.#note(`apply ${app.name} again`);
    return this.#scene.put(manifestOf(app, this.#nodeLabel(app)));
  }

  #restart(app) {
    this.#note(`rollout restart ${app.name}`);
    app.model.restarting();
    const annotations = { 'kubectl.kubernetes.io/restartedAt': new Date().toISOString() };
    return this.#scene.patch(manifestOf(app), {
      spec: { template: { metadata: { annotations } } },
    });
  }

  #scale(app) {
    app.wanted = this.#random.pick([0, 1, 2].filter((count) => count !== app.wanted));
    this.#note(`scale ${app.name} to ${app.wanted}`);
    app.model.losingPods();
    if (app.kind === 'DaemonSet') return this.#labelNodes(app);
    return this.#scene.patch(manifestOf(app), { spec: { replicas: app.wanted } }, '/scale');
  }

  /** A DaemonSet scales with the Nodes that it selects. */
  async #labelNodes(app) {
    for (let index = 0; index < NODES; index++) {
      const labels = { [this.#nodeLabel(app)]: index < app.wanted ? 'true' : null };
      const path = resourcePath('v1', 'nodes', undefined, `node-${index}`);
      const contentType = 'application/merge-patch+json';
      const body = { metadata: { labels } };
      await this.#scene.plane.client.request('PATCH', path, { contentType, body });
    }
  }

  #nodeLabel({ name }) {
    return `${this.#scene.namespace}.${name}`;
  }

  async #deletePod(app) {
    const pod = this.#random.pick(await this.#podsOf(app));
    if (!pod) return this.#scale(app);
    this.#note(`delete pod ${pod.metadata.name}`);
    app.model.losingPods();
    await this.#scene.delete({ apiVersion: 'v1', kind: 'Pod', ...pod }).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
    });
  }

  async #killContainer(app) {
    const pod = this.#random.pick((await this.#podsOf(app)).filter(isReady));
    if (!pod) return this.#reapply(app);
    this.#note(`kill the container of ${pod.metadata.name}`);
    try {
      this.#kubelet.restart(pod);
    } catch {
      this.#note('it had just stopped');
    }
  }

  async #podsOf({ name }) {
    const path = resourcePath('v1', 'pods', this.#scene.namespace);
    const query = { labelSelector: `app=${name}` };
    return (await this.#scene.plane.client.list(path, { query })).items;
  }

  /** A text that no other call gives, such as `bad-7`. */
  #value(prefix) {
    return `${prefix}-${++this.#counter}`;
  }

  #disturbed() {
    this.#operatedAt = Date.now();
    this.#restlessSince ??= this.#operatedAt;
  }

  #note(text) {
    this.#log.push(`  ${new Date().toISOString().slice(11, 22)} ${text}`);
  }

  /** A violation, with the workloads' annotations and Events to explain it. */
  async #report(app, problem) {
    for (const each of this.#apps.values()) {
      const { metadata, spec } = await this.#scene.get(manifestOf(each));
      const annotations = { ...metadata.annotations, ...spec.template.metadata.annotations };
      this.#note(`${each.name} has ${Object.entries(annotations).flat().join(' ')}`);
    }
    const events = (await this.#scene.list('v1', 'events')).filter(
      ({ involvedObject, source }) =>
        involvedObject.name === app.name && source?.component === 'confighash',
    );
    for (const { lastTimestamp, reason, message } of events.slice(-8))
      this.#note(`Event of ${lastTimestamp} ${reason}: ${message}`);
    this.#violation(app, problem);
  }

  #violation({ name, kind, spec, model }, problem) {
    const what = `${kind} ${this.#scene.namespace}/${name} ${JSON.stringify([model.sources, spec])}`;
    this.#result.violations.push([`${what}: ${problem}`, ...this.#log.slice(-80)].join('\n'));
  }
}

const isUnpinned = ({ isPinned }) => isPinned === false;

/** Whether its controller has nothing left to do, so that its pods are those of its template. */
function isComplete({ metadata, status }, wanted) {
  const updated = status.updatedReplicas ?? status.updatedNumberScheduled ?? 0;
  const available = status.availableReplicas ?? status.numberAvailable ?? 0;
  return (
    status.observedGeneration === metadata.generation && updated === wanted && available === wanted
  );
}

/** It reads `b` as a file, and the other sources as variables. */
function manifestOf({ kind, name, spec, model: { sources, image } }, nodeLabel?) {
  const ids = { a: 'configmap/a', [SECRET]: `secret/${SECRET}` };
  const manifest = workload(kind, name, {
    image,
    ...reading(...sources.flatMap((source) => ids[source] ?? [])),
    ...(sources.includes('b') && {
      volumes: [{ name: 'config', configMap: { name: 'b' } }],
      volumeMounts: [{ name: 'config', mountPath: '/config' }],
    }),
    annotations: {
      'confighash.dev/pin': 'true',
      'confighash.dev/on-failure': 'rollback',
      ...(spec === ON_DELETE && { 'confighash.dev/evict': 'true' }),
    },
    spec,
  });
  if (kind === 'DaemonSet') manifest.spec.template.spec.nodeSelector = { [nodeLabel]: 'true' };
  return manifest;
}
