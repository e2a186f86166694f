import { UserError } from '../base/errors.js';
import { KEY_SECRET, readKey } from '../kube/key.js';
import { INSTALLATION_SELECTOR } from '../kube/webhook-configuration.js';
import { sleep } from '../support/time.js';
import { failed, ok, skipped, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';

const MAX_LEASE_WAIT_MS = 60_000;

export async function checkReplicas(installation: Installation): Promise<Finding> {
  if (!(await installation.service())) return skipped('there is no Service to find them by');
  const pods = await installation.pods();
  const ready = pods.filter(({ status }) =>
    status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True'),
  );
  const message = `${ready.length} of ${pods.length} pods are ready`;
  const fix = `see why with: kubectl -n ${installation.own} describe deployments,pods -l ${INSTALLATION_SELECTOR}`;
  if (ready.length === 0) return failed(message, fix);
  if (ready.length < pods.length) return warning(message, fix);
  if (ready.length > 1) return ok(message);
  return warning(message, 'run two replicas, so that a restart leaves no deploy unstamped');
}

/** Waits to see the Lease renewed, since this machine's clock may differ from the leader's. */
export async function checkLeader(installation: Installation): Promise<Finding> {
  const fix = `see why no replica leads with: ${installation.logs}`;
  const first = await installation.readLease();
  if (!first) return failed(`there is no Lease in ${installation.own}`, fix);
  const waitMs = Math.min((first.spec?.leaseDurationSeconds ?? 15) * 1000, MAX_LEASE_WAIT_MS);
  for (const deadline = performance.now() + waitMs; performance.now() < deadline;) {
    await sleep(500);
    const { holderIdentity, renewTime } = (await installation.readLease())?.spec ?? {};
    if (holderIdentity && renewTime !== first.spec?.renewTime) return ok(`${holderIdentity} leads`);
  }
  return failed(`nobody renewed the Lease in ${waitMs / 1000}s, so config changes wait`, fix);
}

export async function checkKey(installation: Installation): Promise<Finding> {
  const { client, own: namespace } = installation;
  const name = (await installation.settings())?.keySecret ?? KEY_SECRET;
  const fix = 'restore it from a backup, or restart confighash without it to get a new key';
  try {
    const key = await readKey(client, { namespace, name });
    if (!key) return failed(`there is no Secret ${namespace}/${name}`, fix);
    return ok(`Secret ${namespace}/${name} holds key ${key.id}`);
  } catch (error) {
    if (error instanceof UserError) return failed(error.message, fix);
    throw error;
  }
}
