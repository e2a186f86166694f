// Works out which content a workload refuses, from the rollbacks that it has had. A refusal has `groups`
// of values that were taken back together, and `isCertain` until one of them changes.
import { areSame, from, readBy, sourceOf, sourcesOf } from './values.js';

/** Takes in a rollback or an undo. `contents` has the values that it took back, for each source. */
export function refuse(workload, contents, sources, now) {
  const earlier = intactGroups(workload, sources).map((group) =>
    group.filter((value) => !holds(workload.config.values, group, sourceOf(value))),
  );
  const taken = sourcesOf(earlier.flat());
  const added = contents.filter((values) => !taken.includes(sourcesOf(values)[0])).flat();
  const groups = [...earlier, added].filter((group) => group.length > 0);
  const isCertain = workload.hasSnapshots && (earlier.length === 0 || workload.refusal.isCertain);
  // After a doubt, confighash may have forgotten the earlier groups, and made one of them all.
  if (!isCertain && earlier.length > 0) groups.push(...contents);
  workload.refusal = groups.length > 0 ? { groups, at: now, isCertain } : undefined;
}

/** Limit: under a new key, what a refused source holds when it is next read is taken for refused. */
export function refuseAsFound(workload, sources) {
  const { refusal } = workload;
  if (!refusal?.isUnderLostKey) return;
  const live = workload.live(sources);
  const asFound = (group) =>
    sourcesOf(group).flatMap((id) => from(id, sources.has(id) ? live : group));
  refusal.groups = refusal.groups.map(asFound);
  refusal.isUnderLostKey = sourcesOf(refusedValues(workload)).some((id) => !sources.has(id));
}

const holds = (values, refused, id) => areSame(from(id, values), from(id, refused));

/** Sources that were refused together are tried again together, when any of them changes. */
function intactGroups(workload, sources = workload.api.sources) {
  const live = workload.live(sources);
  const isIntact = (group) =>
    sourcesOf(group).every((id) => !sources.has(id) || holds(live, group, id));
  const groups = workload.refusal?.groups ?? [];
  return groups.map((group) => readBy(workload.config.reads, group)).filter(isIntact);
}

export const isIntact = (workload) =>
  intactGroups(workload).length === workload.refusal.groups.length;

export const refusedValues = ({ refusal }) => refusal?.groups.flat() ?? [];

/** The sources that may be kept out. */
export const refusedSources = (workload, sources?) =>
  sourcesOf(intactGroups(workload, sources).flat());

/** Whether these values have all that some refused source held. */
export function hasRefusedContent(workload, values) {
  const refused = refusedValues(workload);
  return sourcesOf(refused).some((id) => holds(values, refused, id));
}
