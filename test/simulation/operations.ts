import { KINDS } from '../support/objects.js';
import { inNamespace, locate, nameOf, NAMESPACES, readsOf } from './cluster/names.js';
import { WATCHES } from './confighash/watches.js';
import { WINDOW } from './oracle/revisions.js';
import { FLEET_SOURCE } from './oracle/stages.js';

const SOURCES = ['secret/db', 'secret/tls', 'configmap/app', 'configmap/flags'];
/** The oracle doesn't know this source, so any roll for it is a needless one. */
const RELOADED = 'configmap/rules';
const KEYS = ['x', 'y', 'z'];
const TIERS = ['api', 'batch'];
const HOLD = 'confighash.dev/hold';
/** No fault lasts longer. */
export const LONGEST_FAULT_MS = 40_000;

export const ALL_SOURCES = NAMESPACES.flatMap((namespace) =>
  SOURCES.map((id) => inNamespace(namespace, id)),
);

/** Random things that users do, and random faults. */
export class Operations {
  #counter = 0;
  /** What each source has held, for reverts. */
  #history = new Map(ALL_SOURCES.map((id) => [id, []]));

  /** `isStaged`: there are orders, soaks, urgent rolls and reloading readers, and with policies a fleet. */
  constructor(sim, random, isStaged) {
    Object.assign(this, { sim, random, isStaged, api: sim.api, settings: sim.options.settings });
    for (const id of ALL_SOURCES) this.#put(id, { x: '0', y: '0', z: '0' });
    if (!isStaged) return;
    for (const namespace of NAMESPACES) sim.put(inNamespace(namespace, RELOADED), { x: '0' });
    sim.oracle.waves.hasTurns = true;
    if (this.settings.policies) sim.policy('fleet', { fleetSources: [FLEET_SOURCE] });
  }

  create() {
    const { pick, chance } = this.random;
    const name = nameOf({
      namespace: NAMESPACES[Number(chance(this.isStaged ? 0.4 : 0.25))],
      name: `w${++this.#counter}`,
    });
    const kind = pick([...KINDS, 'Deployment', 'StatefulSet']);
    const isPinned = this.settings.pinning.length > 0 && chance(0.85);
    const isEvicted = this.settings.evict && kind !== 'Deployment' && chance(0.4);
    const annotations = {
      ...(isPinned && {
        'confighash.dev/pin': 'true',
        'confighash.dev/on-failure': pick(['rollback', 'rollback', 'rollback', 'none']),
      }),
      ...(isEvicted && { 'confighash.dev/evict': 'true' }),
      ...this.#someStages(),
    };
    const reloads = this.isStaged && chance(0.3) ? RELOADED : undefined;
    const spec = {
      Deployment: {
        progressDeadlineSeconds: pick([45, 90]),
        ...(chance(0.3) && { strategy: { type: 'Recreate' } }),
      },
      StatefulSet: { podManagementPolicy: pick(['Parallel', 'OrderedReady']) },
    }[kind];
    const onDelete = isEvicted && chance(0.7) && { updateStrategy: { type: 'OnDelete' } };
    const labels = this.settings.policies ? { tier: pick(TIERS) } : undefined;
    this.sim.create(name, this.#someReads(), {
      kind,
      annotations,
      labels,
      reloads,
      ...spec,
      ...onDelete,
    });
  }

  /** Gives a key a new value that begins with `prefix`. */
  change(id, key, prefix = 'v') {
    this.#put(id, { ...this.#history.get(id).at(-1), [key]: `${prefix}${++this.#counter}` });
  }

  /** Replaces a source's bad values, and brings it back if it was deleted. */
  fix(id) {
    const entries = Object.entries(this.#history.get(id).at(-1));
    const good = (value) => value.replace(/bad|hang/, 'fixed');
    this.#put(id, Object.fromEntries(entries.map(([key, value]) => [key, good(value)])));
  }

  restore(id) {
    this.#put(id, this.#history.get(id).at(-1));
  }

  /** Performs one operation, and returns its title. */
  next() {
    const { sim, api, random } = this;
    // Much of what is done is done to a workload that has just rolled, or that is in trouble.
    const names = [...api.workloads.keys()];
    const favourites = [...sim.rolled.slice(-1), ...(random.chance(0.5) ? this.#troubled() : [])];
    const favourite = random.pick(favourites);
    const name = random.chance(0.6) && names.includes(favourite) ? favourite : random.pick(names);
    const reads = readsOf(api.get(name).spec.template, locate(name).namespace);
    const operations = Object.entries({
      ...this.#onSources(reads),
      ...this.#onWorkload(name),
      ...this.#faults(name),
      ...(this.settings.policies && this.#onPolicies(name)),
      ...(this.isStaged && this.#onStages(name)),
    });
    const [title, [, operate]] = random.weighted(
      operations.map((each) => [Number(each[1][0]), each]),
    );
    sim.note(`> ${title} (${name})`);
    operate();
    return title;
  }

  /** Each operation is `title: [weight, operate]`. */
  #onSources(reads) {
    const { pick, chance } = this.random;
    const change = (read, prefix?) => {
      const [id, key = pick(KEYS)] = read.split(':');
      this.change(id, key, prefix);
    };
    const configMaps = reads.filter((read) => read.startsWith('configmap/'));
    const victim = pick(configMaps.length > 0 && chance(0.8) ? configMaps : reads);
    const poison = () => change(victim, pick(['bad', 'bad', 'hang']));
    const [id] = pick(reads).split(':');
    const broken = ALL_SOURCES.filter((each) =>
      /bad|hang/.test(Object.values(this.#history.get(each).at(-1))),
    );
    return {
      change: [18, () => change(pick(reads))],
      break: [5, poison],
      'break, among other changes': [3, () => (reads.forEach((read) => change(read)), poison())],
      fix: [5 * broken.length, () => this.fix(pick(broken))],
      revert: [3, () => this.#put(id, this.#history.get(id).slice(-2)[0])],
      remove: [
        1,
        () =>
          this.#briefly(
            () => this.sim.put(id, undefined),
            () => this.restore(id),
          ),
      ],
    };
  }

  #onWorkload(name) {
    const { sim, api } = this;
    const { pick, chance } = this.random;
    const { metadata, spec } = api.get(name);
    const pod = pick(api.podsOf(name));
    const canReturn = api.webhookIsUp && metadata.annotations?.['confighash.dev/pin'] === 'true';
    const isFrozen = spec.paused || spec.updateStrategy?.type === 'OnDelete';
    const resume = () => api.workloads.has(name) && sim.pause(name, false);
    const image = () => `app:${chance(0.1) ? 'bad' : ''}${++this.#counter}`;
    const hold = (annotations) => api.annotateNamespace(annotations, metadata.namespace);
    return {
      create: [api.workloads.size < 9 && 2, () => this.create()],
      delete: [api.workloads.size > 4, () => sim.delete(name)],
      restart: [3, () => sim.restart(name)],
      'deploy an image': [3, () => sim.deploy(name, { image: image() })],
      'deploy other references': [1, () => sim.deploy(name, { reads: this.#someReads() })],
      pause: [!isFrozen && 3, () => this.#briefly(() => sim.pause(name), resume)],
      scale: [5, () => sim.scale(name, pick([0, 0, 1, 2, 3, 4]))],
      wake: [spec.replicas === 0 && 8, () => sim.scale(name, 2)],
      'delete a pod': [pod ? 4 : 0, () => sim.kubelet.delete(pod)],
      'restart a container': [pod ? 2 : 0, () => sim.kubelet.crash(pod)],
      annotate: [2, () => sim.annotate(name, { note: String(++this.#counter) })],
      apply: [3, () => sim.apply(name)],
      release: [this.#troubled().includes(name) && 3, () => sim.release(name)],
      undo: [canReturn && 2, () => sim.undo(name)],
      'roll back': [canReturn && 3, () => sim.rollBack(name)],
      hold: [3, () => sim.annotate(name, { [HOLD]: pick(['true', undefined, undefined]) })],
      'hold the namespace': [
        1,
        () =>
          this.#briefly(
            () => hold({ [HOLD]: 'true' }),
            () => hold({}),
          ),
      ],
      window: [
        1,
        () => sim.annotate(name, { 'confighash.dev/window': pick([WINDOW.annotation, undefined]) }),
      ],
    };
  }

  #someStages() {
    const { pick, chance } = this.random;
    return (
      this.isStaged && {
        'confighash.dev/order': pick(['0', '0', '1', '1', '2']),
        ...(chance(0.3) && { 'confighash.dev/soak': '20s' }),
      }
    );
  }

  #onStages(name) {
    const { sim, api } = this;
    const { pick, chance } = this.random;
    const waiting = [...api.workloads.keys()].filter((each) => sim.waiting(each));
    const roll = (target) => {
      const allAtOnce = chance(0.3) || undefined;
      sim.roll(target, [pick(sim.waiting(target).sources)], { allAtOnce });
    };
    const copy = () => {
      this.change(FLEET_SOURCE, pick(KEYS), pick(['v', 'v', 'bad']));
      this.#put(inNamespace('lab', FLEET_SOURCE), this.#history.get(FLEET_SOURCE).at(-1));
    };
    const rules = inNamespace(locate(name).namespace, RELOADED);
    return {
      roll: [api.webhookIsUp && waiting.length > 0 && 6, () => roll(pick(waiting))],
      'copy to the fleet': [this.settings.policies && 12, copy],
      'change what is reloaded': [3, () => sim.put(rules, { x: String(++this.#counter) })],
    };
  }

  endHoldsByPolicy() {
    for (const { namespace, name, spec } of this.api.policies)
      this.sim.policy([namespace ?? [], name].flat().join('/'), { ...spec, hold: undefined });
  }

  #onPolicies(name) {
    const { sim, api } = this;
    const { pick, chance } = this.random;
    const { namespace } = locate(name);
    const someSpec = () => ({
      ...(chance(0.5) && { selector: { matchLabels: { tier: pick(TIERS) } } }),
      ...(chance(0.4) && { hold: chance(0.5) }),
      ...(chance(0.15) && { window: WINDOW.annotation }),
      // The oracle knows waves only where every workload is in them.
      ...(this.settings.maxConcurrentRollouts > 0 &&
        chance(0.6) && { maxConcurrentRollouts: pick([0, 1, 1, 2]) }),
    });
    const forCluster = () => ({
      ...someSpec(),
      enforce: chance(0.5),
      ...(chance(0.5) && { namespaceSelector: { matchLabels: { team: pick(NAMESPACES) } } }),
    });
    const relabel = ({ metadata }) => (metadata.labels = { tier: pick(TIERS) });
    const others = api.policies.filter(({ spec }) => !spec.fleetSources);
    const stored = pick(others);
    return {
      'write a policy': [4, () => sim.policy(`${namespace}/${pick(['a', 'b'])}`, someSpec())],
      'write a cluster policy': [2, () => sim.policy(pick(['a', 'b']), forCluster())],
      'delete a policy': [
        others.length,
        () => sim.policy([stored.namespace ?? [], stored.name].flat().join('/')),
      ],
      relabel: [1, () => ((api.policiesChangedAt = sim.clock.now), sim.edit(name, relabel))],
      'hide the policies': [
        !api.arePoliciesUnreadable && 1,
        () => sim.hidePolicies(this.#aWhile()),
      ],
    };
  }

  #faults(name) {
    const { sim, api } = this;
    const { pick } = this.random;
    const isRolling = api.podsOf(name).some(({ state }) => state !== 'ready');
    const setWebhook = (isUp) => () => {
      sim.note(`the webhook is ${isUp ? 'up' : 'down'}`);
      api.webhookIsUp = isUp;
    };
    return {
      'lose events': [4, () => sim.leader.breakWatch(pick(WATCHES), pick([500, 5000, 30_000]))],
      'refuse writes': [1, () => sim.refuseWrites(name, this.#aWhile())],
      'stop the webhook': [2, () => this.#briefly(setWebhook(false), setWebhook(true))],
      'kill the leader': [
        sim.leader.alive && 4,
        () =>
          this.#briefly(
            () => sim.stop(),
            () => sim.start(),
          ),
      ],
      'delete snapshots': [
        this.settings.pinning.length > 0 && 0.7,
        () => sim.deleteSnapshots(name),
      ],
      'lose the key': [isRolling ? 2.5 : 0.3, () => sim.loseKey()],
    };
  }

  #troubled() {
    const { sim, api } = this;
    const halted = [...api.workloads.keys()].filter(
      (name) => sim.waiting(name)?.reason === 'halted',
    );
    return [...halted, ...sim.oracle.refusing()];
  }

  #someReads() {
    const { pick, chance } = this.random;
    const ids = new Set([
      pick(SOURCES),
      pick(SOURCES),
      ...(chance(0.5) ? [pick(SOURCES.slice(2))] : []),
    ]);
    return [...ids].flatMap((id) =>
      chance(0.3) ? [id] : [...new Set([pick(KEYS), pick(KEYS)])].map((key) => `${id}:${key}`),
    );
  }

  #put(id, data) {
    this.#history.get(id).push(data);
    this.sim.put(id, data);
  }

  #aWhile() {
    return this.random.pick([2000, 10_000, LONGEST_FAULT_MS]);
  }

  #briefly(begin, end) {
    begin();
    this.sim.clock.after(this.#aWhile(), end);
  }
}
