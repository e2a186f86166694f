import { hasStatus } from '../kube/client/errors.js';
import { checkAdmission } from './admission.js';
import { checkAnnotations } from './annotations.js';
import { checkBehind } from './behind.js';
import { checkFlowSchema } from './fairness.js';
import { unknown, type Finding } from './finding.js';
import type { Installation } from './installation.js';
import { checkKinds } from './kinds.js';
import { checkCoverage, checkLeftovers } from './migration.js';
import { checkNamespaces } from './namespaces.js';
import { checkOwnWrites, checkReloadSidecars } from './needless-rolls.js';
import { checkPinning } from './pinning.js';
import { checkRegistration } from './registration.js';
import { checkKey, checkLeader, checkReplicas } from './server.js';
import { checkCa, checkCertificate } from './tls.js';
import { checkOwed, checkPinnedPods, nextSteps } from './uninstall.js';

type Check = (installation: Installation) => Finding | Promise<Finding | Finding[]>;

/** Ordered so that a failure is listed above the failures that it causes. */
const CHECKS: Record<string, Check> = {
  registration: checkRegistration,
  ca: checkCa,
  certificate: checkCertificate,
  replicas: checkReplicas,
  key: checkKey,
  leader: checkLeader,
  flowschema: checkFlowSchema,
  namespaces: checkNamespaces,
  admission: checkAdmission,
  kinds: checkKinds,
  pinning: checkPinning,
  annotations: checkAnnotations,
  sidecars: checkReloadSidecars,
  writers: checkOwnWrites,
  leftovers: checkLeftovers,
  coverage: checkCoverage,
};

export const examine = (installation: Installation) => runChecks(CHECKS, installation);

/** Says what would break without confighash. It gives the next step only if nothing would. */
export async function examineForUninstall(installation: Installation) {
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
