import { seeded } from '../faults/random.js';
import { KINDS, refusalOf, snapshotIn } from '../support/objects.js';
import { WINDOW } from './oracle.js';
import { Simulation } from './simulation.js';

const SOURCES = ['secret/db', 'secret/tls', 'configmap/app'];
const KEYS = ['x', 'y', 'z'];
const WATCHES = [...KINDS, 'secret', 'configmap', 'namespace'];
const HOLD = 'confighash.dev/hold';
const OPERATIONS = 120;

/** One cluster's life: random operations and faults, and then calm, in which all must catch up. */
class Episode {
  #counter = 0;
  #isCalm = false;
  /** What each source has held, for reverts. */
  #history = new Map(SOURCES.map((id) => [id, []]));

  constructor(seed) {
    const random = (this.random = seeded(seed));
    const flapLimit = { rolls: random.pick([0, 3, 5]), periodMs: 120_000 };
    this.isPinning = random.chance(0.4);
    const sim = (this.sim = new Simulation({
      limit: random.pick([0, 1, 2, 3, 50]),
      timeoutMs: 60_000,
      flapLimit,
      pinning: this.isPinning ? ['configmaps'] : [],
    }));
    sim.crashes = (name) => sim.oracle.givenTo(name).some((value) => value.includes('bad'));
    sim.skew = () => random.pick([-200, 0, 0, 200]);
    sim.network.delay = () =>
      random.weighted([
        [70, 3],
        [25, 40],
        [5, 600],
      ]);
    sim.network.fails = () => random.chance(0.02);
    sim.onPending = (name) =>
      sim.clock.after(random.pick([800, 4000, 15_000]), () => this.#progress(name));
  }

  async play() {
    const { sim, random } = this;
    for (const id of SOURCES) this.#put(id, { x: '0', y: '0', z: '0' });
    for (let count = 0; count < 7; count++) this.#create();
    await sim.run(20_000);
    for (let count = 0; count < OPERATIONS && sim.oracle.violations.length === 0; count++) {
      this.#operate();
      await sim.run(random.pick([5, 300, 1500, 4000, 10_000, 30_000]));
    }
    if (sim.oracle.violations.length === 0) await this.#recover();
    return sim.oracle.violations;
  }

  #put(id, data) {
    if (data) this.#history.get(id).push(data);
    this.sim.note(`${id} = ${JSON.stringify(data)}`);
    this.sim.api.putSource(id, data);
  }

  #create() {
    const { pick, chance } = this.random;
    const ids = new Set([pick(SOURCES), pick(SOURCES)]);
    const reads = [...ids].flatMap((id) =>
      chance(0.3) ? [id] : [...new Set([pick(KEYS), pick(KEYS)])].map((key) => `${id}:${key}`),
    );
    const name = `app-${++this.#counter}`;
    this.sim.note(`${name} reads ${reads.join(' ')}`);
    const annotations = this.isPinning
      ? {
          'confighash.dev/pin': 'true',
          'confighash.dev/on-failure': pick(['rollback', 'rollback', 'none']),
        }
      : undefined;
    this.sim.create(name, reads, { kind: pick(KINDS), annotations });
  }

  /** Pods with a bad value never start. A Deployment says so, and the other kinds only stall. */
  #progress(name) {
    const { sim, random } = this;
    const object = sim.api.workloads.get(name);
    if (!object || sim.isPaused(name) || object.spec.replicas === 0) return;
    const isBad = sim.crashes(name);
    const isStalled = !this.#isCalm && random.chance(0.05);
    if (!isBad && !isStalled) sim.pods.end(name, 'complete');
    else if (isBad && object.kind === 'Deployment') sim.pods.end(name, 'failed');
  }

  #operate() {
    const { sim, random } = this;
    const { pick, chance } = random;
    const { api } = sim;
    const [name, id, key] = [pick([...api.workloads.keys()]), pick(SOURCES), pick(KEYS)];
    // Half of what is done to workloads is done to one in mid-rollout.
    const target = chance(0.5) && api.workloads.has(sim.rolled.at(-1)) ? sim.rolled.at(-1) : name;
    const last = this.#history.get(id).at(-1);
    const hasAll = SOURCES.every((each) => api.sources.has(each));
    const isWhole = api.webhookIsUp && hasAll;
    const canReturn = isWhole && snapshotIn(api.get(target));
    const briefly = (begin, end) => (begin(), sim.clock.after(pick([2000, 10_000, 40_000]), end));
    const ifThere = (act) => () => api.workloads.has(target) && act();
    const operations = {
      change: [20, () => this.#put(id, { ...last, [key]: `v${++this.#counter}` })],
      break: [3, () => this.#put(id, { ...last, [key]: `bad${++this.#counter}` })],
      fix: [8, () => this.#fix(id)],
      revert: [3, () => this.#put(id, this.#history.get(id).at(-2) ?? last)],
      remove: [
        1,
        () =>
          briefly(
            () => this.#put(id, undefined),
            () => this.#fix(id),
          ),
      ],
      create: [isWhole && api.workloads.size < 10 ? 2 : 0, () => this.#create()],
      delete: [api.workloads.size > 4 ? 1 : 0, () => sim.delete(target)],
      restart: [hasAll ? 4 : 0, () => sim.restart(target)],
      pause: [
        4,
        () =>
          briefly(
            () => sim.pause(target),
            ifThere(() => sim.pause(target, false)),
          ),
      ],
      scale: [4, () => sim.scale(target, pick([0, 1, 2, 3, 3]))],
      annotate: [3, () => sim.annotate(name, { note: String(++this.#counter) })],
      apply: [3, () => sim.apply(name)],
      release: [
        sim.waiting(name)?.reason === 'halted' || refusalOf(api.get(name)) ? 5 : 0,
        () => sim.release(name),
      ],
      undo: [canReturn ? 6 : 0, () => sim.undo(target)],
      'roll back': [canReturn ? 6 : 0, () => sim.rollBack(target)],
      hold: [3, () => sim.annotate(target, { [HOLD]: pick(['true', undefined, undefined]) })],
      'hold the namespace': [
        1,
        () =>
          briefly(
            () => api.annotateNamespace({ [HOLD]: 'true' }),
            () => api.annotateNamespace({}),
          ),
      ],
      window: [
        1,
        () => sim.annotate(name, { 'confighash.dev/window': pick([WINDOW.annotation, undefined]) }),
      ],
      'lose events': [4, () => sim.leader.breakWatch(pick(WATCHES), pick([500, 5000, 30_000]))],
      'refuse writes': [
        1,
        () =>
          briefly(
            () => sim.unwritable.add(name),
            () => sim.unwritable.delete(name),
          ),
      ],
      'stop the webhook': [
        2,
        () =>
          briefly(
            () => (api.webhookIsUp = false),
            () => (api.webhookIsUp = true),
          ),
      ],
      'kill the leader': [
        sim.leader.alive ? 4 : 0,
        () =>
          briefly(
            () => sim.stop(),
            () => sim.start(),
          ),
      ],
    };
    const chosen = random.weighted(
      Object.entries(operations).map(([title, [weight]]) => [weight, title]),
    );
    this.sim.note(`${chosen}: ${name}, ${target} or ${id}:${key}`);
    operations[chosen][1]();
  }

  #fix(id) {
    const entries = Object.entries(this.#history.get(id).at(-1));
    const good = (value) => value.replace('bad', 'fixed');
    this.#put(id, Object.fromEntries(entries.map(([key, value]) => [key, good(value)])));
  }

  async #recover() {
    const { sim } = this;
    const { api } = sim;
    await sim.run(41_000);
    this.#isCalm = true;
    this.sim.note('calm');
    sim.calm();
    for (const id of SOURCES) this.#fix(id);
    for (const name of api.workloads.keys()) {
      sim.annotate(name, { [HOLD]: undefined });
      sim.scale(name, 2);
      sim.onPending(name);
    }
    await sim.run(3_600_000);
    for (const [name, object] of [...api.workloads]) if (refusalOf(object)) sim.release(name);
    await sim.run(600_000);
    // Only a completed rollout or a person ends a halt, so one by a deleted workload stays.
    for (const name of api.workloads.keys()) {
      const { reason, by } = sim.waiting(name) ?? {};
      if (reason === 'halted' && !api.workloads.has(by.split('/')[1])) sim.release(name);
    }
    await sim.run(3_600_000);
    const { writes } = sim.counts;
    sim.stop();
    sim.start();
    await sim.run(60_000);
    sim.oracle.violations.push(
      ...sim.oracle
        .stale(api.sources)
        .map((name) => `${name}: an owed roll never came: ${JSON.stringify(sim.waiting(name))}`),
      ...(sim.counts.writes > writes ? ['a restart wrote to a workload'] : []),
    );
  }
}

/** Plays episodes until the controller has taken that many events. It stops at a violation. */
export async function simulate({ seed, events }) {
  const total = {
    episodes: 0,
    events: 0,
    writes: 0,
    rolls: 0,
    rollbacks: 0,
    halts: 0,
    violations: [],
    log: [],
  };
  while (total.events < events && total.violations.length === 0) {
    const episode = new Episode(`${seed}/${total.episodes++}`);
    total.violations = await episode.play();
    for (const [name, count] of Object.entries(episode.sim.counts)) total[name] += count;
    total.halts += episode.sim.reports.filter(({ reason }) => reason === 'RolloutHalted').length;
    if (total.violations.length > 0) total.log = episode.sim.log;
  }
  return total;
}
