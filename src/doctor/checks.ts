import { UserError } from '../base/errors.js';
import { hasStatus } from '../kube/client/errors.js';
import { checkAdmission } from './admission.js';
import { checkAnnotations } from './annotations.js';
import { checkBehind } from './behind.js';
import { checkChanges } from './changes.js';
import { checkFlowSchema } from './fairness.js';
import { unknown, type Finding } from './finding.js';
import type { Installation } from './installation.js';
import { checkKinds } from './kinds.js';
import { checkCoverage, checkLeftovers } from './migration.js';
import { checkNamespaces } from './namespaces.js';
import { checkOwnWrites, checkReloadSidecars } from './needless-rolls.js';
import { checkPinning } from './pinning.js';
import { checkPolicies } from './policies.js';
import { checkRegistration } from './registration.js';
import { checkKey, checkLeader, checkReplicas } from './server.js';
import { checkCa, checkCertificate } from './tls.js';
import { checkOwed, checkPinnedPods, nextSteps } from './uninstall.js';

type Check = (installation: Installation) => Finding | Promise<Finding | Finding[]>;

/** These look outside a team's namespace. A failure is listed above the failures that it causes. */
const SERVER_CHECKS: Record<string, Check> = {
  registration: checkRegistration,
  ca: checkCa,
  certificate: checkCertificate,
  replicas: checkReplicas,
  key: checkKey,
  leader: checkLeader,
  flowschema: checkFlowSchema,
  namespaces: checkNamespaces,
};

const WORKLOAD_CHECKS: Record<string, Check> = {
  admission: checkAdmission,
  kinds: checkKinds,
  pinning: checkPinning,
  policies: checkPolicies,
  changes: checkChanges,
  annotations: checkAnnotations,
  sidecars: checkReloadSidecars,
  writers: checkOwnWrites,
  leftovers: checkLeftovers,
  coverage: checkCoverage,
};

/** An observer has no webhook, and serves no workload. */
const OBSERVER_CHECKS: Record<string, Check> = {
  key: checkKey,
  leader: checkLeader,
  changes: checkChanges,
};

export async function examine(installation: Installation) {
  if (await installation.isObserver()) return runChecks(OBSERVER_CHECKS, installation);
  if (!installation.team) return runChecks({ ...SERVER_CHECKS, ...WORKLOAD_CHECKS }, installation);
  const beyond = Object.keys(SERVER_CHECKS).map((check) => ({
    check,
    status: 'unknown' as const,
    message: "only the cluster's administrators can check this",
    fix: 'if in doubt, ask them to run confighash doctor',
  }));
  return [...beyond, ...(await runChecks(WORKLOAD_CHECKS, installation))];
}

/** A team can't make every check. But without `admission` it has learnt nothing of the server. */
export const isInconclusive = (
  { team }: Installation,
  { check, status }: Finding & { check: string },
) => status === 'unknown' && (!team || check === 'admission');

/** Says what would break without confighash. It gives the next step only if nothing would. */
export async function examineForUninstall(installation: Installation) {
  if (installation.team)
    throw new UserError('--uninstall needs the right to list mutatingwebhookconfigurations');
  const checks = { pins: checkBehind, waiting: checkOwed, pods: checkPinnedPods };
  const found = await runChecks(checks, installation);
  const isSafe = found.every(({ status }) => status !== 'failed' && status !== 'unknown');
  const steps = await runChecks({ uninstall: () => nextSteps(installation, isSafe) }, installation);
  return [...found, ...steps];
}

/** Runs the checks concurrently. */
async function runChecks(checks: Record<string, Check>, installation: Installation) {
  const results = await Promise.all(
    Object.entries(checks).map(async ([name, check]) =>
      (await attempt(check, installation)).map((finding) => ({ check: name, ...finding })),
    ),
  );
  return results.flat();
}

/** Reports a 403 as `unknown`, so that the other checks still run. */
async function attempt(check: Check, installation: Installation): Promise<Finding[]> {
  try {
    return [await check(installation)].flat();
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return [unknown(error.message, 'run it as a user who may do that')];
  }
}
