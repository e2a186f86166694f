import { waitFor } from '../../dev/cluster/process.js';
import { OWN_NAMESPACE } from '../../dev/cluster/replica.js';
import { OBSERVED } from '../../src/changes/coverage.js';
import { LEASE_NAME, leasePath } from '../../src/kube/lease.js';
import { chartAccount } from './chart.js';

/** Runs confighash with the account that the chart gives an observer, until it has caught up. */
export async function observe(cluster, ...args) {
  const { plane } = cluster;
  const token = await chartAccount(plane, undefined, { observe: true });
  const kubeconfig = plane.writeKubeconfig('observer', token);
  const terms = async () => {
    const lease = await plane.client.get(leasePath(OWN_NAMESPACE, LEASE_NAME));
    return JSON.parse(lease?.metadata.annotations[OBSERVED] ?? '[]').length;
  };
  const before = await terms();
  await waitFor('the server', () =>
    cluster.restart(['--observe', ...args], { kubeconfig }).then(() => true),
  );
  await waitFor('it to catch up', async () => (await terms()) > before);
  return kubeconfig;
}

export async function reportOf(cluster, { namespace }, ...flags) {
  const { stdout, stderr } = await cluster.confighash([
    'report',
    '-n',
    namespace,
    '-ojson',
    ...flags,
  ]);
  if (!stdout) throw new Error(stderr);
  return JSON.parse(stdout);
}

export const countsIn = ({ wouldRoll, restartedByOthers, needless, missed }) => ({
  wouldRoll,
  restartedByOthers,
  needless,
  missed,
});
