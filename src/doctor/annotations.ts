import { groupBy } from '../base/group.js';
import { problemsOf } from '../reporting/problems.js';
import { describeWorkloads, ok, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';

/** Finds invalid annotations. The webhook warns of them too, but GitOps tools hide its warnings. */
export async function checkAnnotations(installation: Installation): Promise<Finding[]> {
  const found = [];
  for (const update of await installation.workloads()) {
    const inherited = await installation.inherited(update.incoming.namespace);
    found.push(...problemsOf(update, inherited).map((problem) => ({ problem, update })));
  }
  const findings = [...groupBy(found, ({ problem }) => problem)].map(([problem, all]) =>
    warning(
      `${describeWorkloads(all.map(({ update }) => update))}: ${problem}`,
      'correct the annotation there, or on the namespace',
    ),
  );
  return findings.length > 0 ? findings : [ok('every confighash annotation can be used')];
}
