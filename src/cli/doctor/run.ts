import { hasStatus } from '../../kube/client.js';
import { connect } from '../connect.js';
import type { FleetOptions } from '../fleet/options.js';
import { formatJson, formatTable } from '../output.js';
import { checkAdmission } from './admission.js';
import { unknown, type Finding } from './finding.js';
import { checkCoverage, checkLeftovers } from './migration.js';
import { checkNamespaces } from './namespaces.js';
import { checkRegistration } from './registration.js';
import { checkKey, checkLeader, checkReplicas } from './server.js';
import { Subject } from './subject.js';
import { checkCa, checkCertificate } from './tls.js';

type Check = (subject: Subject) => Finding | Promise<Finding | Finding[]>;

/** Causes come before their effects. */
const CHECKS: Record<string, Check> = {
  registration: checkRegistration,
  ca: checkCa,
  certificate: checkCertificate,
  replicas: checkReplicas,
  key: checkKey,
  leader: checkLeader,
  namespaces: checkNamespaces,
  admission: checkAdmission,
  leftovers: checkLeftovers,
  coverage: checkCoverage,
};

export async function doctor(options: FleetOptions): Promise<void> {
  const { client } = connect(options);
  const subject = await Subject.open(client, options.namespace, options.confighashNamespace);
  const results = await Promise.all(
    Object.entries(CHECKS).map(async ([name, check]) =>
      (await attempt(check, subject)).map((finding) => ({ check: name, ...finding })),
    ),
  );
  client.close();

  const items = results.flat();
  const rows = items.flatMap(({ check, status, message, fix }) => [
    [check, status, message],
    ...(fix === undefined ? [] : [['', '', `fix: ${fix}`]]),
  ]);
  process.stdout.write(
    options.output === 'json'
      ? formatJson({ items })
      : formatTable([['CHECK', 'STATUS', 'DETAIL'], ...rows]),
  );
  const has = (status: Finding['status']) => items.some((item) => item.status === status);
  if (has('failed')) process.exitCode = 1;
  else if (has('unknown')) process.exitCode = 2;
}

/** One refusal must not hide what the other checks can tell. */
async function attempt(check: Check, subject: Subject): Promise<Finding[]> {
  try {
    return [await check(subject)].flat();
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return [unknown(error.message, 'run it as a user who may do that')];
  }
}
