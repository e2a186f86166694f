// Without confighash's webhook, a new pod reads the live ConfigMaps rather than its revision's
// snapshots. This file finds the workloads for which that would be different config.
import pMap from 'p-map';
import { groupBy } from '../base/group.js';
import { at } from '../base/json.js';
import { namespacedId, type SourceObject } from '../base/objects.js';
import { objectPath } from '../kube/client/paths.js';
import { asReferenced } from '../pinning/pins.js';
import { refusedIds } from '../pinning/refusal.js';
import { changedKeys } from '../sources/dependency.js';
import { HashKey, KEY_BYTES } from '../sources/key.js';
import { valueFields } from '../sources/kinds.js';
import type { Reference } from '../sources/references.js';
import { addressOf, digestSource, type SourceAddress } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { describeWorkloads, failed, listNames, ok, type Finding } from './finding.js';
import type { Installation } from './installation.js';
import { restartAdvice } from './pinning.js';

/** A ConfigMap that differs from one workload's snapshot of it. */
interface Behind {
  update: WorkloadUpdate;
  address: SourceAddress;
  live: SourceObject | undefined;
  /** Undefined if the snapshot is absent. */
  snapshot: SourceObject | undefined;
  /** The keys that the workload reads, and that differ. */
  keys: string[];
  /** The live content was rolled back, or failed in another workload. */
  isBad: boolean;
}

export async function checkBehind(installation: Installation): Promise<Finding[]> {
  const pinned = (await installation.workloads()).flatMap((update) =>
    update.pins ? update.incoming.references.map((reference) => ({ update, reference })) : [],
  );
  const compared = await pMap(pinned, (each) => compare(installation, each), { concurrency: 8 });
  const all = compared.filter((each) => each !== undefined);
  const bySource = groupBy(all, ({ address }) => namespacedId(address));
  const toRestore = [...bySource.values()].filter((readers) => readers.some(needsRestoring));
  // Restarting a reader of bad content would give it that content, so it waits for the restore.
  const covered = new Set(toRestore.flat().map(({ update }) => update));
  const toRoll = groupBy(
    all.filter(({ update }) => !covered.has(update)),
    ({ update }) => update,
  );
  const findings = [...toRestore.map(restoreFinding), ...[...toRoll.values()].map(rollFinding)];
  return findings.length > 0 ? findings : [ok("no workload's new pods would get other config")];
}

const needsRestoring = ({ isBad, live }: Behind) => isBad || !live;

/** The digests are only compared here and never shown, so any key will do. */
const ANY_KEY = new HashKey(new Uint8Array(KEY_BYTES));

async function compare(
  installation: Installation,
  { update, reference }: { update: WorkloadUpdate; reference: Reference },
): Promise<Behind | undefined> {
  const snapshotName = update.pins?.sources[reference.id];
  if (snapshotName === undefined) return undefined;
  const address = addressOf(reference.id, update.incoming.namespace);
  // After the uninstall nothing renews the pins, so they matter only while a pod still uses them.
  if (
    !installation.registration &&
    !(await installation.snapshotUse()).isInUse(address.namespace, snapshotName)
  )
    return undefined;
  const read = (name: string) =>
    installation.client.get<SourceObject>(objectPath('configmap', address.namespace, name));
  const [live, snapshot] = await Promise.all([read(address.name), read(snapshotName)]);
  const digest = (object: SourceObject = {}) => digestSource(ANY_KEY, address, object);
  const keys = snapshot ? changedKeys(asReferenced(reference), digest(snapshot), digest(live)) : [];
  const { reason, sources = [] } = update.record?.waiting ?? {};
  const isBad =
    refusedIds(update.refusal).includes(reference.id) ||
    (reason === 'halted' && sources.includes(reference.id));
  const differs = snapshot ? keys.length > 0 : isBad;
  return differs ? { update, address, live, snapshot, keys, isBad } : undefined;
}

function restoreFinding(readers: [Behind, ...Behind[]]): Finding {
  const from = readers.find((each) => needsRestoring(each) && each.snapshot) ?? readers[0];
  const { address, live, snapshot, keys } = from;
  const source = `configmap/${address.name}`;
  const names = describeWorkloads(readers.map(({ update }) => update));
  const problem = live ? 'still holds a change that failed or was rolled back' : 'has been deleted';
  if (!snapshot)
    return failed(
      `${names}: not safe. ${source} ${problem}, every new pod reads it, and no earlier copy is left`,
      `correct it in your manifests, and in the cluster: kubectl -n ${address.namespace} edit ${source}`,
    );
  return failed(
    `${names}: the running pods are safe, but ${source} ${problem} (keys: ${listNames(keys)}). Without confighash, every new pod would ${live ? 'read that change' : 'lack it'}`,
    `revert the change in your manifests, and copy the earlier values back in the cluster. Only pods that took the change will restart: ${restoreCommand(from, snapshot)}`,
  );
}

function rollFinding(sources: [Behind, ...Behind[]]): Finding {
  const [{ update }] = sources;
  const changes = sources.map(
    ({ address, keys }) => `configmap/${address.name} (keys: ${listNames(keys)})`,
  );
  return failed(
    `${describeWorkloads([update])}: the running pods are safe, but have not taken a change to ${listNames(changes)}. Without confighash, every new pod would read that change, untested`,
    `revert the change, or roll it out while it can still be taken back: ${restartAdvice(update)}`,
  );
}

/**
 * Copies the differing keys from the snapshot to the ConfigMap, in one write so that no workload
 * rolls for half of it. The values go through a pipe, since they can be large. Go's `%q` is a valid
 * YAML string, and the leading `---` keeps kubectl from reading them as JSON.
 */
function restoreCommand({ address, live, keys }: Behind, snapshot: SourceObject): string {
  const maps = valueFields('configmap').flatMap(([field]) => {
    const entries = keys.flatMap((key) => {
      if (at(snapshot, field, key) !== undefined)
        return `"${key}": {{index .${field} "${key}" | printf "%q"}}`;
      return at(live, field, key) === undefined ? [] : `"${key}": null`;
    });
    return entries.length > 0 ? `${field}: { ${entries.join(', ')} }` : [];
  });
  const kubectl = `kubectl -n ${address.namespace}`;
  const header = `apiVersion: v1, kind: ConfigMap, metadata: { name: "${address.name}" }`;
  const fields = (live ? maps : [header, ...maps]).join(', ');
  const get = `${kubectl} get configmap ${snapshot.metadata?.name ?? ''} -o go-template='---{{println}}{ ${fields} }'`;
  const write = live ? `patch configmap ${address.name} --patch-file /dev/stdin` : 'create -f -';
  return `${get} | ${kubectl} ${write}`;
}
