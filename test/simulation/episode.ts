import { seeded } from '../faults/random.js';
import { behaviourOn } from './cluster/kubelet.js';
import { ALL_SOURCES, LONGEST_FAULT_MS, Operations } from './operations.js';
import { WINDOW } from './oracle/revisions.js';
import { Simulation } from './simulation.js';

const OPERATIONS = 100;
/** Longer than any wait that ends by itself. */
const QUIET_MS = WINDOW.everyMs + 60_000;

/** One cluster's life: random operations and faults, and then calm, in which all must come right. */
export class Episode {
  constructor(seed, { mayLog = true } = {}) {
    const random = (this.random = seeded(seed));
    const sim = (this.sim = new Simulation({
      limit: random.pick([0, 0, 1, 2, 3, 50]),
      timeoutMs: 60_000,
      flapLimit: { rolls: random.pick([0, 3, 5]), periodMs: 120_000 },
      pinning: random.chance(0.75) ? ['configmaps'] : [],
      evict: random.chance(0.6),
      policies: seeded(`${seed} policies`).chance(0.35),
      changes: mayLog && seeded(`${seed} changes`).chance(0.5),
    }));
    sim.skew = () => random.pick([-200, 0, 0, 200]);
    sim.network.fails = () => random.chance(0.02);
    sim.network.delay = () =>
      random.weighted([
        [70, 3],
        [25, 40],
        [5, 600],
      ]);
    sim.kubelet.behaviourOn = behaviourOn;
    sim.kubelet.stopMs = () => random.pick([200, 200, 3000]);
    // Once in a while a good pod takes longer than the deadline.
    sim.kubelet.startMs = () =>
      random.weighted([
        [50, 800],
        [35, 4000],
        [14, 15_000],
        [1, 100_000],
      ]);
    this.operations = new Operations(sim, random, seeded(`${seed} stages`).chance(0.45));
  }

  /** Returns the violations. It stops at the first. */
  async play() {
    const { violations } = this.sim.oracle;
    const steps = [
      () => this.#setUp(),
      ...Array(OPERATIONS).fill(() => this.#operate()),
      () => this.#endFaults(),
      () => this.#rotateSecrets(),
      () => this.#fixEverything(),
      () => this.#release(),
      () => this.#restartLeader(),
    ];
    for (const step of steps) if (violations.length === 0) await step();
    return violations;
  }

  get #names() {
    return [...this.sim.api.workloads.keys()];
  }

  async #setUp() {
    await this.sim.run(5000);
    for (let count = 0; count < 6; count++) this.operations.create();
    await this.sim.run(40_000);
  }

  async #operate() {
    const { sim, random } = this;
    const title = this.operations.next();
    // A rollback is due only after a while in which nothing else has happened.
    const isLull = random.chance(/^(break|deploy|wake|lose the key)/.test(title) ? 0.3 : 0.02);
    const pauseMs = isLull ? 170_000 : random.pick([5, 300, 1500, 4000, 10_000, 30_000]);
    for (const ms of [0, pauseMs / 2, pauseMs / 2]) {
      await sim.run(ms);
      for (const name of this.#names)
        if (random.chance(sim.oracle.couldFoolWait(name) ? 0.5 : 0.02)) sim.wait(name);
    }
  }

  /** Bad config stays. No pod may stay broken in silence if a new one would work. */
  async #endFaults() {
    const { sim, operations } = this;
    await sim.run(LONGEST_FAULT_MS + 1000);
    sim.note('> the faults stop');
    sim.calm();
    sim.kubelet.startMs = () => 800;
    for (const id of ALL_SOURCES) operations.restore(id);
    operations.endHoldsByPolicy();
    for (const name of this.#names) {
      sim.annotate(name, { 'confighash.dev/hold': undefined });
      sim.scale(name, 2);
    }
    await this.#followEvents();
  }

  async #rotateSecrets() {
    const { sim, operations } = this;
    sim.note('> the Secrets are rotated');
    const secrets = ALL_SOURCES.filter((each) => each.startsWith('secret/'));
    for (const id of secrets) {
      operations.fix(id);
      operations.change(id, 'x');
    }
    await this.#followEvents();
    if (sim.options.settings.changes) sim.oracle.log.checkLogged(secrets, 'x');
    sim.oracle.checkRotation();
  }

  async #fixEverything() {
    const { sim, operations } = this;
    sim.note('> all is fixed');
    for (const id of ALL_SOURCES) operations.fix(id);
    for (const name of this.#names) {
      const [{ image }] = sim.api.get(name).spec.template.spec.containers;
      if (image.includes('bad')) sim.deploy(name, { image: 'app:fixed' });
    }
    await this.#followEvents();
  }

  /** Only what was rolled back, and a halt by a workload that is gone or waits itself, may need a person. */
  async #release() {
    const { sim } = this;
    sim.note('> refusals are released');
    for (const name of sim.oracle.refusing()) sim.release(name);
    await this.#followEvents();
    for (const name of this.#names) {
      const { reason, by } = sim.waiting(name) ?? {};
      const failed = this.#names.find((each) => each.split('/').at(-1) === by?.split('/')[1]);
      const its = failed && sim.waiting(failed);
      const isMutual = its?.reason === 'halted' && its.by.split('/')[1] === name.split('/').at(-1);
      if (reason === 'halted' && (!failed || its?.after || isMutual)) sim.release(name);
    }
    await this.#followEvents();
    for (let names; (names = sim.oracle.adoptedBlockers()).length > 0;) {
      for (const name of names) sim.restart(name);
      await this.#followEvents();
    }
    sim.oracle.checkAllArrived();
  }

  async #restartLeader() {
    const { sim } = this;
    const { writes } = sim.counts;
    sim.oracle.log.checkAtRest();
    const logged = sim.changes.size;
    sim.stop();
    sim.start();
    await sim.run(60_000);
    if (sim.counts.writes > writes)
      sim.oracle.fail({ name: 'leader' }, 'a restart wrote to a workload');
    if (sim.changes.size > logged) sim.oracle.fail({ name: 'leader' }, 'a restart logged a change');
  }

  /** Waits until all is quiet, and deletes the pods that Events say to delete, until none is left. */
  async #followEvents() {
    const { sim } = this;
    for (let round = 0; sim.oracle.violations.length === 0; round++) {
      const { workloads } = sim.api;
      const before = [...workloads.values()];
      await sim.run(QUIET_MS);
      if (round > 30) sim.oracle.fail({ name: 'cluster' }, 'it never comes to rest');
      if ([...workloads.values()].some((object, index) => object !== before[index])) continue;
      for (const name of this.#names) if (sim.oracle.couldFoolWait(name)) sim.wait(name);
      const pods = sim.oracle.checkPods();
      if (pods.length === 0) return;
      for (const pod of pods) sim.kubelet.delete(pod);
    }
  }
}
