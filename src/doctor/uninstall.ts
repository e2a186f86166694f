// The checks of `doctor --uninstall`. While confighash is installed they say what would break
// without it. Once it is gone they list what is left to delete.
import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../base/group.js';
import { DUE, ENABLED } from '../base/names.js';
import { namespacedId } from '../base/objects.js';
import { LEASE_NAME } from '../kube/lease.js';
import { INSTALLATION_SELECTOR, serviceNamespace } from '../kube/webhook-configuration.js';
import { ownerName } from '../pinning/pins.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { describeWorkloads, listNames, ok, skipped, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';
import { restartAdvice } from './pinning.js';

const AGAIN = 'run this check again';

/** Finds restarts and Jobs that confighash has yet to start, and that nothing else would. */
export async function checkOwed(installation: Installation): Promise<Finding[]> {
  if (!installation.registration) return [skipped('confighash is not installed')];
  const findings = (await installation.workloads()).flatMap((update) => owedTo(update) ?? []);
  return findings.length > 0 ? findings : [ok('no restart or Job is waiting')];
}

function owedTo(update: WorkloadUpdate): Finding | undefined {
  const { incoming, record, pins } = update;
  const name = describeWorkloads([update]);
  const action = incoming.runsJobs ? 'Job' : 'restart';
  if (DUE in incoming.annotations)
    return warning(
      `${name}: nothing is broken, but a ${action} for a config change is due, and only confighash would start it`,
      `give it a moment, and ${AGAIN}`,
    );
  const { reason, sources = [] } = record?.waiting ?? {};
  // The `pins` check reports pinned ConfigMaps.
  const changed = listNames(sources.filter((id) => pins?.sources[id] === undefined));
  if (changed === '') return undefined;
  if (reason === 'halted' || reason === 'missing')
    return warning(
      `${name}: the running pods are safe, but with or without confighash a new pod may fail, since ${reason === 'halted' ? `a change to ${changed} failed in another workload` : 'some of its config is missing'}`,
      `restart nothing yet; correct the config, and ${AGAIN}`,
    );
  return warning(
    `${name}: nothing is broken, but a ${action} for a change to ${changed} is waiting, and only confighash would start it`,
    incoming.runsJobs
      ? 'none is needed for later runs, which read config as they start'
      : `if the pods need the change, restart them: ${restartAdvice(update)}`,
  );
}

/** Finds the pods that still read snapshots, which must outlast confighash. */
export async function checkPinnedPods(installation: Installation): Promise<Finding[]> {
  const { pods } = await installation.snapshotUse();
  if (pods.length === 0) return [ok('no pod reads a snapshot')];
  const byWorkload = groupBy(pods, ({ namespace, pins }) => `${namespace}/${pins.of}`);
  const isRolling = ({ incoming, pins }: WorkloadUpdate) =>
    byWorkload
      .get(`${incoming.namespace}/${ownerName(incoming)}`)
      ?.some((pod) => !isDeepStrictEqual(pod.pins.sources, pins?.sources));
  const rolling = (await installation.workloads()).filter(isRolling);
  const names = listNames(pods.map(namespacedId));
  return [
    ok(
      `${names} read snapshots, confighash's copies of ConfigMaps. They need no restart: keep those snapshots until the pods are replaced`,
    ),
    ...rolling.map((update) =>
      warning(
        `${describeWorkloads([update])}: some pods still run earlier config. Without confighash their replacements would read the new config, and nothing could roll it back`,
        `let the rollout finish or roll it back, and ${AGAIN}`,
      ),
    ),
  ];
}

/** The commands that remove confighash or, once it is gone, what it left. They restart no pod. */
export async function nextSteps(installation: Installation, isSafe: boolean): Promise<Finding[]> {
  const { scope, registration, own, others } = installation;
  if (!isSafe) return [skipped(`not yet: fix what is listed above, and ${AGAIN}`)];
  if (scope !== undefined) return [skipped(`only ${scope} was checked; ${AGAIN} without -n`)];
  if (!registration && others.length > 0) {
    const where = listNames(others.map((each) => serviceNamespace(each) ?? 'another namespace'));
    return [skipped(`confighash still runs in ${where}, and may need the snapshots and labels`)];
  }
  if ((await installation.isObserver()) && (await installation.readLease())?.spec?.holderIdentity)
    return [
      warning(
        'confighash only observes, so removing it changes nothing',
        `uninstall its release in ${own}, and then ${AGAIN}`,
      ),
    ];
  if (!registration) return cleanUp(installation);
  const release = registration.metadata?.annotations?.['meta.helm.sh/release-name'];
  const command = release
    ? `helm uninstall ${release} -n ${own}`
    : `kubectl delete -k deploy -l ${INSTALLATION_SELECTOR}`;
  return [
    warning(
      'removing confighash restarts no pod. From then on config changes restart nothing, and nothing is rolled back',
      `remove it, and then ${AGAIN} with --confighash-namespace=${own} to see what is left to delete: ${command}`,
    ),
  ];
}

async function cleanUp(installation: Installation): Promise<Finding[]> {
  const { own } = installation;
  const findings: Finding[] = [];
  for (const [namespace, snapshots] of (await installation.snapshotUse()).unused()) {
    const unused = snapshots.map(({ name }) => name);
    const fix = `delete them: kubectl -n ${namespace} delete configmap ${unused.join(' ')}`;
    findings.push(warning(`no pod reads the snapshots ${listNames(unused)} in ${namespace}`, fix));
  }
  const { enabled, excluded } = await installation.namespaces();
  const labelled = [...enabled, ...excluded.keys()];
  if (labelled.length > 0) {
    const fix = `remove it: kubectl label namespace ${labelled.join(' ')} ${ENABLED}-`;
    findings.push(warning(`the label ${ENABLED} on ${listNames(labelled)} does nothing now`, fix));
  }
  // Last, because the settings on the Lease tell the other checks which kinds to look at.
  const settings = await installation.settings();
  if (settings) {
    const objects = `secret/${settings.keySecret} lease/${LEASE_NAME}`;
    findings.push(
      warning(
        `confighash's key and Lease are still in ${own}, where a new installation would carry on with them`,
        `if there will be none, delete them: kubectl -n ${own} delete --ignore-not-found ${objects}`,
      ),
    );
  }
  const rest = "leave confighash's annotations on pod templates, since removing one restarts pods";
  return [...findings, ok(`confighash is not installed; ${rest}`)];
}
