import { groupBy } from '../base/group.js';
import { SNAPSHOT } from '../base/names.js';
import { refusedIds } from '../pinning/refusal.js';
import { failed, listNames, type Finding } from './finding.js';
import type { Installation } from './installation.js';

/** Finds pods whose spec names an absent snapshot, as after restoring a backup that lacks them. */
export async function checkLostSnapshots(installation: Installation): Promise<Finding[]> {
  const use = await installation.snapshotUse();
  const workloads = await installation.workloads();
  const lost = use.pods.flatMap((pod) => {
    const absent = Object.entries(pod.pins.sources).filter(
      ([, name]) => !use.exists(pod.namespace, name),
    );
    return absent.length > 0 ? { ...pod, absent } : [];
  });
  const groups = groupBy(lost, ({ namespace, isPending }) => `${namespace}/${String(isPending)}`);
  return [...groups.values()].map((group) => {
    const [{ namespace, isPending, name: first }] = group;
    const names = group.map(({ name }) => name);
    const absent = group.flatMap((pod) => pod.absent);
    const refused = workloads
      .filter(({ incoming }) => incoming.namespace === namespace)
      .flatMap(({ refusal }) => refusedIds(refusal))
      .filter((id) => absent.some(([source]) => source === id));

    const state = isPending ? 'cannot start' : 'run for now, but cannot restart a container';
    const copies = listNames([
      ...new Set(absent.map(([source, name]) => `${name} (of ${source})`)),
    ]);
    const message = `the pods ${listNames(names)} in ${namespace} ${state}: they read a snapshot, confighash's copy of a ConfigMap, that is absent: ${copies}`;
    const caution =
      refused.length > 0
        ? `first correct ${listNames([...new Set(refused)])}, whose present content was rolled back, and then `
        : '';
    // Deleting every running pod at once would be an outage.
    const replace = isPending
      ? `replace the pods, which then get the ConfigMap's present content: kubectl -n ${namespace} delete pod ${names.join(' ')}`
      : `replace the pods one at a time, which then get the ConfigMap's present content: kubectl -n ${namespace} delete pod ${first}`;
    return failed(
      message,
      `restore the ConfigMaps labelled ${SNAPSHOT}=true from a backup, or ${caution}${replace}`,
    );
  });
}
