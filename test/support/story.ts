import { Simulation } from '../simulation/simulation.js';

/** A simulation in which healthy workloads run, and rollouts end only when the test says so. */
export async function story(workloads, options = {}) {
  const sim = new Simulation(options);
  for (const id of ['secret/db', 'secret/tls', 'configmap/app']) sim.set(id, { x: '0', y: '0' });
  for (const [name, [reads, extra]] of Object.entries(workloads)) {
    sim.create(name, reads.split(' '), extra);
    sim.pods.end(name, 'complete');
  }
  await sim.run(5000);
  return Object.assign(sim, {
    /** Lets time pass, and returns who has rolled since it was last asked. */
    async after(ms = 3000) {
      await sim.run(ms);
      if (sim.oracle.violations.length > 0) throw new Error(sim.oracle.violations.join('\n'));
      return sim.rolled.splice(0).sort().join(' ');
    },
    change: (id, data) => (sim.set(id, data), sim.after()),
    complete: (name) => (sim.pods.end(name, 'complete'), sim.after()),
    fail: (name) => (sim.pods.end(name, 'failed'), sim.after()),
    async failOver(ms = 0) {
      sim.stop();
      await sim.run(ms);
      sim.start();
      return sim.after();
    },
    phase(name) {
      const { rolls, cluster } = sim.leader.controller;
      return rolls.phaseOf(cluster.workloads.get(`${sim.api.get(name).kind}/shop/${name}`)).name;
    },
  });
}

/** Workloads with one-letter names that all read the same. */
export const alike = (names, reads = 'secret/db', extra?) =>
  Object.fromEntries([...names].map((name) => [name, [reads, extra]]));
