import { PIN } from '../base/names.js';
import type { KubeObject, Strings } from '../base/objects.js';
import { allowsPinning } from '../base/settings.js';
import { commandFor, podOwnerOf } from '../kinds/workload-ref.js';
import { nameOf } from '../kinds/names.js';
import { workloadRow } from '../kinds/table.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { resourcePath } from '../kube/client/paths.js';
import { PodReader } from '../kube/pods.js';
import { isPinnable } from '../pinning/pins.js';
import { NOTHING_INHERITED } from '../policy/config-policy.js';
import { resolvePolicy } from '../policy/resolve.js';
import { describeRefusal } from '../reporting/waiting.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import {
  describeObject,
  describeWorkloads,
  failed,
  listNames,
  ok,
  skipped,
  unknown,
  warning,
  type Finding,
} from './finding.js';
import type { Installation } from './installation.js';
import { checkLostSnapshots } from './lost-snapshots.js';

type ResourceQuota = KubeObject & { status?: { hard?: Strings; used?: Strings } };

const isFull = ({ status: { hard = {}, used = {} } = {} }: ResourceQuota) =>
  ['configmaps', 'count/configmaps'].some((name) => name in hard && hard[name] === used[name]);

export const restartAdvice = ({ incoming }: WorkloadUpdate) =>
  // Restarting an Argo Rollout creates no new revision, so it would not renew the pins.
  (!workloadRow(podOwnerOf(incoming).kind).hasSteps && commandFor(incoming, 'restart')) ||
  `change the pod template of ${nameOf(incoming)}`;

/** Checks that pinning is installed, and has taken effect wherever it is asked for. */
export async function checkPinning(installation: Installation): Promise<Finding[]> {
  const settings = await installation.settings();
  const all = await installation.workloads();
  const pinned = all.filter(({ pins }) => pins);
  const findings = pinned.flatMap(({ incoming, refusal }) =>
    refusal
      ? warning(
          `${describeObject(incoming)}: ${describeRefusal(incoming, refusal)}`,
          'fix the ConfigMap',
        )
      : [],
  );
  if (!settings || !allowsPinning(settings)) {
    if (pinned.length === 0) return [skipped('it is off')];
    const message = `it is off, so new pods of ${describeWorkloads(pinned)} read the live config, despite their pins`;
    const fix = "set the chart's pinning to [configmaps], or let their next deploy drop the pins";
    return [warning(message, fix), ...findings, ...(await checkLostSnapshots(installation))];
  }

  const hasWebhook = installation.registration?.webhooks?.some(({ rules }) =>
    rules?.some(({ resources }) => resources?.includes('pods')),
  );
  if (!hasWebhook && !installation.team)
    findings.unshift(
      failed(
        'no webhook takes pods, so none is pinned',
        "set the chart's pinning, and not only --pinning",
      ),
    );
  const wanting = [];
  for (const update of all) {
    const found = await installation.inherited(update.incoming.namespace);
    const inherited = found === 'unknown' ? NOTHING_INHERITED : found;
    if (resolvePolicy(update.incoming, inherited, settings).pin.value) wanting.push(update);
  }
  const waiting = wanting.filter(
    ({ pins, baseline, record, action }) =>
      !pins &&
      !baseline &&
      !action &&
      [...(record?.entries ?? [])].some(
        ([id, { ignored, reloaded }]) => isPinnable(id) && ignored.length === 0 && !reloaded,
      ),
  );
  if (waiting[0])
    findings.push(
      warning(
        `${PIN} has not taken effect on ${describeWorkloads(waiting)}, so their next change can't be taken back until all their pods are available and none is stale`,
        restartAdvice(waiting[0]),
      ),
    );
  findings.push(...(await checkLostSnapshots(installation)));
  for (const namespace of new Set(pinned.map(({ incoming }) => incoming.namespace))) {
    const here = pinned.filter(({ incoming }) => incoming.namespace === namespace);
    findings.push(...(await checkNamespace(installation, namespace, here)));
  }
  if (findings.length > 0) return findings;
  if (pinned.length === 0) return [ok('it is on, and no workload asks for it')];
  return [ok(`pinned: ${describeWorkloads(pinned)}`)];
}

async function checkNamespace(
  { client, snapshotUse }: Installation,
  namespace: string,
  pinned: WorkloadUpdate[],
): Promise<Finding[]> {
  const [use, pods, quotas] = await Promise.all([
    snapshotUse(),
    new PodReader(client).list({ namespace }, () => false),
    client
      .collect<ResourceQuota>(resourcePath('v1', 'resourcequotas', namespace))
      .catch(unlessForbidden),
  ]);
  const findings = (quotas ?? [])
    .filter(isFull)
    .map(({ metadata }) =>
      warning(
        `the quota ${namespace}/${metadata?.name ?? ''} leaves no room for a snapshot`,
        'raise its count of ConfigMaps, or lower revisionHistoryLimit',
      ),
    );
  if (!quotas)
    findings.push(
      unknown(
        `a quota in ${namespace} may leave no room for a snapshot`,
        'run it as a user who may list resourcequotas',
      ),
    );
  const withoutSnapshot = pinned.filter(({ pins }) =>
    Object.values(pins?.sources ?? {}).some((name) => !use.exists(namespace, name)),
  );
  if (withoutSnapshot[0])
    findings.push(
      warning(
        `a snapshot of ${describeWorkloads(withoutSnapshot)} is absent, so new pods read the live config`,
        withoutSnapshot.some(({ refusal, record }) => refusal ?? record?.waiting?.kept)
          ? 'fix the live ConfigMap, whose content has failed or was rolled back'
          : `look for a SnapshotFailed Event, or take the live config: ${restartAdvice(withoutSnapshot[0])}`,
      ),
    );
  const unpinned = pods
    .filter((pod) => pod.pinned === null && !pod.terminating)
    .map(({ name }) => name);
  if (unpinned[0])
    findings.push(
      warning(
        `${listNames(unpinned)} in ${namespace} started without being pinned`,
        `kubectl -n ${namespace} delete pod ${unpinned[0]}`,
      ),
    );
  return findings;
}
