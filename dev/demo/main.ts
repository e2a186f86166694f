import { once } from 'node:events';
import { Command } from 'commander';
import { controlPlaneBinaries, Unavailable } from '../cluster/binaries.js';
import { ControlPlane } from '../cluster/control-plane.js';
import { showClusterHash } from './cluster-hash.js';
import { showArrival, showLive } from './live.js';
import { showOffline } from './offline.js';
import { showUndo } from './undo.js';

const { keep } = new Command('npm run demo --')
  .option('--keep', 'leave the control plane running until Ctrl-C, and print its kubeconfig')
  .parse()
  .opts<{ keep?: boolean }>();
const say = (line: string) => console.log(line);

try {
  controlPlaneBinaries();
} catch (error) {
  if (!(error instanceof Unavailable)) throw error;
  say(`There is no control plane to run the demo on. ${error.message}`);
  await showOffline(say);
  process.exit();
}

const interrupted = Promise.race(['SIGINT', 'SIGTERM'].map((name) => once(process, name)));
say('Starting etcd, kube-apiserver and kube-controller-manager on loopback');
const plane = await ControlPlane.start();

async function demonstrate() {
  const replica = await showLive(plane, say);
  say('');
  await showClusterHash(plane, replica, say);
  await showUndo(plane, say);
  await showArrival(plane, say);
  // `npm run demo --keep` hands the flag to npm, which passes it on as a variable.
  if (!keep && process.env.npm_config_keep !== 'true') return;
  say(
    `\nStill running; Ctrl-C stops it. In another terminal:\n  export KUBECONFIG=${plane.kubeconfig}`,
  );
  say(`  ${plane.binaries.kubectl} get deployments -A\n  node dist/confighash.js status -A`);
  await interrupted;
}

try {
  await Promise.race([demonstrate(), interrupted]);
} finally {
  await plane.stop();
  say('\nStopped the control plane and removed its files');
}
process.exit();
