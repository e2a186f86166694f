import { groupBy } from '../base/group.js';
import { problemsOf } from '../reporting/problems.js';
import { ok, listSome, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';
import { describePlace } from './leftovers.js';

/** Finds invalid annotations. The webhook warns of them too, but GitOps tools hide its warnings. */
export async function checkAnnotations(installation: Installation): Promise<Finding[]> {
  const found = (await installation.workloads()).flatMap(({ update, inherited }) =>
    problemsOf(update, inherited).map((problem) => ({
      problem,
      place: describePlace(update.incoming),
    })),
  );
  const findings = [...groupBy(found, ({ problem }) => problem)].map(([problem, all]) =>
    warning(
      `${listSome(all.map(({ place }) => place))}: ${problem}`,
      'correct the annotation there, or on the namespace',
    ),
  );
  return findings.length > 0 ? findings : [ok('every confighash annotation can be used')];
}
