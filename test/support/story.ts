import { behaviourOn } from '../simulation/cluster/kubelet.js';
import { inNamespace, locate } from '../simulation/cluster/names.js';
import { Simulation } from '../simulation/simulation.js';

const SOURCES = ['secret/db', 'secret/tls', 'configmap/app', 'configmap/flags'];

/** A simulation in which healthy workloads run, and new pods get ready only when the test says so. */
export async function story(workloads, options = {}) {
  const sim = new Simulation(options);
  for (const id of SOURCES) sim.set(id, { x: '0', y: '0' });
  await sim.run(2000);
  for (const [name, [reads, extra]] of Object.entries(workloads)) {
    sim.create(name, reads.split(' '), extra);
    sim.manager.complete(name);
  }
  await sim.run(3000);
  return Object.assign(sim, {
    /** Lets time pass, and returns who has rolled since it was last asked. */
    async after(ms = 3000) {
      await sim.run(ms);
      if (sim.oracle.violations.length > 0) throw new Error(sim.oracle.violations.join('\n'));
      return sim.rolled.splice(0).sort().join(' ');
    },
    change: (id, data) => (sim.set(id, data), sim.after()),
    complete: (name) => (sim.manager.complete(name), sim.after()),
    fail: (name) => (sim.manager.fail(name), sim.after()),
    async failOver(ms = 0) {
      sim.stop();
      await sim.run(ms);
      sim.start();
      return sim.after();
    },
    phase(name) {
      const { rolls, cluster } = sim.leader.controller;
      const id = [sim.api.get(name).kind, ...Object.values(locate(name))].join('/');
      return rolls.phaseOf(cluster.workloads.get(id)).name;
    },
    /** What its pods run, such as `ready 0 0` for each: the state, and the values of the key `x`. */
    pods: (name) =>
      sim.api.podsOf(name).map(({ state, values = [] }) => {
        const xs = values.flatMap((value) => /:x=(.*)/.exec(value)?.[1] ?? []);
        return [state, ...xs].join(' ');
      }),
    reasons: (name) => sim.reports.filter((each) => each.name === name).map(({ reason }) => reason),
  });
}

/** The same, but a pod gets ready by itself after a second, crashes on `bad` and hangs on `hang`. */
export async function liveStory(workloads, options = {}) {
  const sim = await story(workloads, options);
  Object.assign(sim.kubelet, { behaviourOn, startMs: () => 1000 });
  return sim;
}

/** Adds healthy readers of a source of their own, with one-letter names, in the namespace `lab`. */
export async function addLab(sim, names, id = 'secret/db', extra?) {
  sim.set(inNamespace('lab', id), { x: '0', y: '0' });
  await sim.after();
  for (const name of names) {
    sim.create(`lab/${name}`, [id], extra);
    sim.manager.complete(`lab/${name}`);
  }
  await sim.after();
}

/** Workloads with one-letter names that all read the same. */
export const alike = (names, reads = 'secret/db', extra?) =>
  Object.fromEntries([...names].map((name) => [name, [reads, extra]]));
