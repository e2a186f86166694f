import { isDeepStrictEqual } from 'node:util';
import { DEFAULT_SETTINGS, PEERS } from '../base/settings.js';
import { servedResources } from '../kinds/table.js';
import { hasStatus, unlessAbsent, unlessForbidden } from '../kube/client/errors.js';
import { resourcePath } from '../kube/client/paths.js';
import { describeObject, listNames, ok, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';
import {
  hasOldHash,
  peersAskedBy,
  providerClasses,
  stuckStates,
  type PodOwner,
} from './leftovers.js';
import { enableCommand } from './namespaces.js';

type Kind = readonly [apiVersion: string, resource: string];

/** The kinds that Reloader handles, and confighash by default does not. */
const OPTIONAL: [Kind, fix: string][] = [
  [
    ['batch/v1', 'cronjobs'],
    "set the chart's cronJobs (--cronjobs) to run it on a change; later runs read config as they start",
  ],
  [['batch/v1', 'jobs'], 'none is needed for later runs, which read config as they start'],
  [['argoproj.io/v1alpha1', 'rollouts'], "set the chart's argoRollouts (--argo-rollouts)"],
];

const coveredBy = async (installation: Installation) =>
  servedResources((await installation.settings().catch(unlessForbidden)) ?? DEFAULT_SETTINGS).map(
    (row): Kind => [row.apiVersion, row.resource],
  );

/** Finds what Reloader and Wave left behind on workloads. */
export async function checkLeftovers(installation: Installation): Promise<Finding[]> {
  const findings: Finding[] = [];
  const hashed: string[] = [];
  for await (const { object, address } of objectsOf(installation, await coveredBy(installation))) {
    findings.push(...stuckStates(object, address));
    if (hasOldHash(object)) hashed.push(describeObject(address));
  }
  if (hashed.length > 0) {
    findings.push(ok(`leave the old hashes on ${listNames(hashed)}: removing one is a roll`));
  }
  return findings.length > 0 ? findings : [ok('none from Reloader or Wave')];
}

/** Finds objects that ask Reloader or Wave for restarts that confighash will not give. */
export async function checkCoverage(installation: Installation): Promise<Finding[]> {
  const findings = await workloadGaps(installation);
  const covered = await coveredBy(installation);
  const unlisted: string[] = [];
  for (const [kind, fix] of OPTIONAL) {
    if (covered.some((each) => isDeepStrictEqual(each, kind))) continue;
    try {
      findings.push(...(await kindGaps(installation, kind, fix)));
    } catch (error) {
      // RBAC answers 403 for a kind that the cluster doesn't even have, so for a team that is normal.
      if (!installation.team || !hasStatus(error, 403)) throw error;
      unlisted.push(kind[1]);
    }
  }
  const except = unlisted.length > 0 ? `; you may not list ${unlisted.join(', ')}` : '';
  return findings.length > 0
    ? findings
    : [ok(`no Reloader or Wave annotation goes unanswered${except}`)];
}

/** The annotated objects of a kind that confighash doesn't roll. */
async function kindGaps(installation: Installation, kind: Kind, fix: string): Promise<Finding[]> {
  const findings: Finding[] = [];
  for await (const { object, address } of objectsOf(installation, [kind])) {
    const peers = peersAskedBy(object).join(' and ');
    // A Job is skipped if it has a CronJob, which is reported in its place.
    if (!peers || object.metadata?.ownerReferences?.some((o) => o.kind === 'CronJob')) continue;
    const message = `${describeObject(address)} is annotated for ${peers}; confighash does not roll ${kind[1]}`;
    findings.push(warning(message, fix));
  }
  return findings;
}

async function workloadGaps(installation: Installation): Promise<Finding[]> {
  const { enabled, excluded } = await installation.namespaces();
  const { compat, csi } = (await installation.settings()) ?? DEFAULT_SETTINGS;
  const findings: Finding[] = [];
  const unhonoured = new Map(PEERS.map((peer) => [peer, [] as string[]]));
  const outside = new Set<string>();
  for await (const { object, address } of objectsOf(installation, await coveredBy(installation))) {
    if (!csi) findings.push(...providerClasses(object, address));
    for (const peer of peersAskedBy(object)) {
      if (!enabled.includes(address.namespace)) outside.add(address.namespace);
      if (!compat.includes(peer)) unhonoured.get(peer)?.push(describeObject(address));
    }
  }
  for (const [peer, names] of unhonoured) {
    if (names.length === 0) continue;
    const message = `the ${peer} annotations on ${listNames(names)} are not honoured`;
    findings.push(warning(message, `add ${peer} to the chart's compat (--compat)`));
  }
  for (const name of outside) {
    const isOffLimits = excluded.has(name) || installation.isOffLimits(name);
    const fix = isOffLimits
      ? 'it is out of reach, so keep that tool there'
      : await enableCommand(installation, name);
    const hint = isOffLimits ? '' : '; hold it until the other tool is gone';
    findings.push(warning(`${name} has annotated workloads, but is not enabled${hint}`, fix));
  }
  return findings;
}

/** Lists objects a page at a time, to bound memory in a large cluster. */
async function* objectsOf({ client, scope }: Installation, kinds: Kind[]) {
  for (const [apiVersion, resource] of kinds) {
    try {
      for await (const page of client.pages<PodOwner>(resourcePath(apiVersion, resource, scope))) {
        for (const object of page.items) {
          const { namespace = '', name = '' } = object.metadata ?? {};
          yield { object, address: { kind: resource.slice(0, -1), namespace, name } };
        }
      }
    } catch (error) {
      // The cluster doesn't have this kind.
      unlessAbsent(error);
    }
  }
}
