import { isDeepStrictEqual } from 'node:util';
import { waitFor } from '../../dev/cluster/process.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { allOf, configMap, keyOf, KINDS, secret, stampOf, workload } from '../support/objects.js';
import { Scene } from '../support/scene.js';
import { isIdle } from './idle.js';
import { Expectation } from './model.js';

const SOURCES = ['configmap/a', 'configmap/b', 'configmap/c', 'secret/a', 'secret/b', 'secret/c'];
const KEYS = ['x', 'y'];
const MAX_WORKLOADS = 6;

const revisionOf = ({ metadata }) => Number(metadata.resourceVersion);
const unstamped = ({ spec: { template } }) => template.spec;

/**
 * A namespace that does random things, and checks what followed against the model. Its workloads have
 * no pods and no pins, so every change rolls at once and no failure excuses one that is missed.
 */
export class Tenant {
  scene;
  random;
  enabled = true;
  /** Whether confighash is sure to see, and be able to answer, the next write. */
  certain = true;
  rolls = 0;
  /** By name: `{ kind, image, references, ignored, stored }`. */
  #workloads = new Map();
  #config = new Map();
  #expected = new Map();
  /** What has happened since the last check: `{ revision, note, apply }`. */
  #log = [];
  #revision = 0;
  #collected = 0;
  #counter = 0;

  static async open(plane, random) {
    const scene = await Scene.open(plane);
    scene.close();
    const tenant = Object.assign(new Tenant(), { scene, random });
    await tenant.collect();
    for (const id of SOURCES) await tenant.#write(id, { x: '0', y: '0' });
    return tenant;
  }

  /** One random operation. Any failure of it is a failure of the test. */
  async operate() {
    const { pick, chance } = this.random;
    const name = pick([...this.#workloads.keys()]);
    const id = pick(SOURCES);
    const data = this.#config.get(id);
    const value = () => String(++this.#counter);
    const spec = this.#workloads.get(name);
    const operations = [
      [30, () => this.#write(id, { ...(data ?? { x: '0', y: '0' }), [pick(KEYS)]: value() })],
      [5, () => this.#write(id, { ...data, unread: value() })],
      [6, () => this.#write(id, { x: '0', y: '0', ...data }, { labels: { touched: value() } })],
      [2, () => this.#write(id, { [pick(KEYS)]: '0' })],
      [2, () => this.#remove(id)],
      [this.#workloads.size < MAX_WORKLOADS ? 8 : 0, () => this.#create(`app-${value()}`)],
      [
        spec ? 6 : 0,
        () =>
          this.#deploy(name, {
            image: `app:${value()}`,
            ...(chance(0.4) && { references: this.#references() }),
          }),
      ],
      [spec ? 5 : 0, () => this.#reapply(name)],
      [
        spec ? 2 : 0,
        () => this.scene.patch(spec.stored, { metadata: { labels: { team: value() } } }),
      ],
      [spec?.ignored ? 12 : spec ? 1 : 0, () => this.#ignore(name, !spec.ignored)],
      [spec ? 1 : 0, () => this.#delete(name)],
      [this.enabled ? 0.3 : 3, () => this.#toggle()],
    ];
    await this.random.weighted(operations)();
  }

  keyReplaced() {
    this.#note(this.#revision, 'key replaced', () =>
      this.#expected.forEach((each) => each.forget()),
    );
  }

  /** Reads every version that was stored since the last call, while etcd still has them. */
  async collect() {
    const { client } = this.scene.plane;
    const from = this.#collected;
    const lists = [];
    for (const kind of KINDS) {
      const path = resourcePath('apps/v1', `${kind.toLowerCase()}s`, this.scene.namespace);
      // All three are read at one revision.
      const query = lists[0] && { resourceVersion: this.#collected, resourceVersionMatch: 'Exact' };
      lists.push(await client.list(path, { query }));
      this.#collected = revisionOf(lists[0]);
      const last = Math.max(from, ...lists.at(-1).items.map(revisionOf));
      if (last === from) continue;
      for await (const { type, object } of client.watch(path, {
        query: { resourceVersion: from },
      })) {
        if (type === 'ADDED' || type === 'MODIFIED') this.#observe(object);
        if (revisionOf(object) >= last) break;
      }
    }
    this.#revision = Math.max(this.#revision, this.#collected);
  }

  /** Waits for confighash to be done with every workload. `why` goes into the error if it never is. */
  async untilIdle(why) {
    const wait = ({ stored }) =>
      waitFor(
        `confighash ${why}, with ${this.scene.namespace}/${stored.metadata.name}`,
        async () => isIdle(this.scene, await this.scene.get(stored)),
        120_000,
      );
    // Twice if need be, since the API server learns of a namespace's label a moment late.
    for (let pass = this.certain ? 1 : 2; pass > 0; pass--)
      for (const each of this.#workloads.values()) await wait(each);
  }

  /** Replays the log into the model. Returns the violations, each with the log that led to it. */
  async check() {
    await this.collect();
    const log = this.#log.sort((a, b) => a.revision - b.revision).splice(0);
    const found = log.map(({ apply }) => apply());
    for (const [name, expectation] of this.#expected) {
      const problem = expectation.settled(this.#config, this.enabled);
      found.push(problem && `${name}: ${problem}`);
    }
    this.certain = this.enabled;
    const history = log.map(({ revision, note }) => `  ${revision} ${note}`).join('\n');
    return found
      .filter((each) => typeof each === 'string')
      .map((each) => `${this.scene.namespace}/${each}\n${history}`);
  }

  #observe(object) {
    const { name } = object.metadata;
    const known = this.#workloads.get(name);
    const before = known?.observed;
    if (known) known.observed = object;
    if (!before || stampOf(before) === stampOf(object)) return;
    if (!isDeepStrictEqual(unstamped(before), unstamped(object))) return;
    this.rolls++;
    const apply = () => {
      const problem = this.#expected.get(name)?.rolled();
      return problem && `${name}: ${problem}`;
    };
    // A write that carries a roll counts as the roll first.
    this.#log.push({ revision: revisionOf(object) - 0.25, note: `${name} rolled`, apply });
  }

  #note(revision, note, apply) {
    this.#revision = Math.max(this.#revision, revision);
    const config = new Map(this.#config);
    const { certain } = this;
    this.#log.push({
      revision,
      note: `${note}${certain ? '' : ' (unseen?)'}`,
      apply: () => void apply(config, certain),
    });
  }

  #configChanged(revision, id) {
    const note = `${id} = ${JSON.stringify(this.#config.get(id))}`;
    // Limit: config from the second of a deploy in a namespace that is not enabled counts as older than that.
    const tied = [...this.#workloads].filter(
      ([, { hiddenAt = 0 }]) => Date.now() - hiddenAt < 1200,
    );
    this.#note(revision, note, (config) => {
      this.#expected.forEach((each) => each.configChanged(config));
      for (const [name] of tied) this.#expected.get(name)?.forget();
    });
  }

  async #write(id, data, metadata?) {
    const stored = await this.scene.put(sourceOf(id, data, metadata));
    this.#config.set(id, data);
    this.#configChanged(Math.max(revisionOf(stored), this.#revision), id);
  }

  async #remove(id) {
    if (!this.#config.delete(id)) return;
    await this.scene.delete(sourceOf(id, {}));
    // The answer has no revision. An early one errs on the side of allowing.
    this.#configChanged(this.#revision, id);
  }

  #references() {
    const { pick, chance } = this.random;
    const ids = [...new Set([pick(SOURCES), pick(SOURCES), pick(SOURCES)])];
    return ids.map((id) => ({ id, key: pick([undefined, ...KEYS]), optional: chance(0.5) }));
  }

  #create(name) {
    this.#workloads.set(name, { kind: this.random.pick(KINDS), ignored: false });
    this.#expected.set(name, new Expectation());
    return this.#deploy(name, { image: 'app:0', references: this.#references() });
  }

  async #deploy(name, changes) {
    const spec = Object.assign(this.#workloads.get(name), changes);
    const { references } = spec;
    spec.stored = await this.scene.put(manifestOf(name, spec));
    if (!this.enabled) spec.hiddenAt = Date.now();
    this.#note(
      revisionOf(spec.stored),
      `${name} deployed ${JSON.stringify(references)}`,
      (config, certain) => this.#expected.get(name)?.deployed(references, config, certain),
    );
  }

  async #ignore(name, ignored) {
    const stored = await this.scene.put(
      manifestOf(name, Object.assign(this.#workloads.get(name), { ignored })),
    );
    this.#note(revisionOf(stored), `${name} ignored: ${ignored}`, (config, certain) =>
      this.#expected.get(name)?.ignore(ignored, config, certain),
    );
  }

  /** Limit: a replace that confighash doesn't see drops the stamp. */
  async #reapply(name) {
    const body = manifestOf(name, this.#workloads.get(name));
    if (this.certain && this.random.chance(0.5)) {
      const query = { fieldManager: 'test' };
      await this.scene.plane.client.request('PUT', this.scene.path(body), { body, query });
    } else await this.scene.put(body);
  }

  async #delete(name) {
    await this.scene.delete(this.#workloads.get(name).stored);
    this.#workloads.delete(name);
    this.#expected.delete(name);
  }

  async #toggle() {
    this.enabled = !this.enabled;
    this.certain = false;
    const stored = await this.scene.enable(this.enabled);
    this.#note(revisionOf(stored), `enabled: ${this.enabled}`, () =>
      this.#expected.forEach((each) => each.thaw()),
    );
  }
}

function sourceOf(id, data, metadata?) {
  const [kind, name] = id.split('/');
  return (kind === 'secret' ? secret : configMap)(name, data, metadata);
}

function manifestOf(name, { kind, image, references, ignored }) {
  const manifest = workload(kind, name, {
    image,
    env: references
      .filter(({ key }) => key)
      .map(({ id, key, optional }) => keyOf(id, key, optional)),
    envFrom: references.filter(({ key }) => !key).map(({ id, optional }) => allOf(id, optional)),
    annotations: { 'confighash.dev/ignore': String(ignored) },
    spec: { revisionHistoryLimit: 2, ...(kind !== 'DaemonSet' && { replicas: 0 }) },
  });
  manifest.spec.template.spec.nodeSelector = { 'no-such': 'node' };
  return manifest;
}
