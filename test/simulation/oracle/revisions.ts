// Follows the writes to a workload: which config each new revision gives, and whether it may.
import { deadlinesOf, SLACK_MS } from './proof.js';
import {
  hasRefusedContent,
  refuse,
  refuseAsFound,
  refusedSources,
  refusedValues,
} from './refusals.js';
import { checkAutomaticRollback, checkManualRollback } from './rollbacks.js';
import { urge, urgencyOf } from './stages.js';
import {
  areSame,
  from,
  inConfigMaps,
  readBy,
  sourceOf,
  sourcesOf,
  valuesOf,
  without,
} from './values.js';

export const WINDOW = { annotation: '*/5 * * * * 2m', everyMs: 300_000, openMs: 120_000 };

/** `seen` has the sources as confighash read them for this write. It is undefined if it missed it. */
export function followWrite(oracle, workload, write) {
  const { kind, intent, seen } = write;
  if (seen) recordAsFound(workload, seen.sources, kind);
  if (seen) refuseAsFound(workload, seen.sources);
  if (seen && intent.type === 'release') {
    workload.refusal = undefined;
    workload.isReleased = true;
  }
  if (seen && intent.type === 'roll') urge(workload, write);
  const before = workload.config;
  const wasKeptOut = before && seen ? keptOut(oracle, workload, seen.sources) : [];
  if (kind) workload.use(configAfter(oracle, workload, write));
  if (kind && kind !== 'roll') oracle.waves.revised(workload);
  if (!seen) return kind && followMissedWrite(workload, before);

  const isByHand = intent.type === 'rollback' && intent.config === undefined;
  if (kind === 'rollback' || kind === 'undo' || isByHand)
    followReturn(oracle, workload, before, write);
  else if (kind) checkRevision(oracle, workload, before, wasKeptOut, write);
  if (kind === 'roll') checkRoll(oracle, workload, before, write);
}

/** Limit: adoption, a new key and a source that comes late take it that the pods have what is there. */
function recordAsFound(workload, sources, kind) {
  const found = [...workload.unrecorded].filter((id) => sources.has(id));
  for (const id of found) workload.unrecorded.delete(id);
  if (found.length === 0 || (kind && kind !== 'roll')) return;
  const { config } = workload;
  const isFound = (value) => found.includes(sourceOf(value));
  const kept = config.values.filter((value) => !isFound(value));
  const values = [...kept, ...workload.live(sources).filter(isFound)];
  if (areSame(values, config.values)) return;
  const hasRunAsOther = config.hasRunAsOther || config.proof !== undefined;
  workload.use({ ...config, values, hasRunAsOther, proof: undefined, steadySince: undefined });
}

function configAfter(oracle, workload, { kind, seen }) {
  const { config: before, object, reads } = workload;
  const snapshots = {};
  const pointedAt = oracle.sim.readsOfNewPod(object);
  const values = reads.flatMap((read, index) => {
    const [id, snapshot] = [read, pointedAt[index]].map(sourceOf);
    if (id !== snapshot) {
      snapshots[id] = snapshot;
      return readBy([read], oracle.contentOf(snapshot, id, seen?.sources));
    }
    const isKnown = seen && (seen.sources.has(id) || kind === 'deploy' || kind === 'restart');
    if (isKnown || !before) return valuesOf([read], (seen ?? workload.api).sources);
    const kept = readBy([read], before.values);
    return before.reads.includes(read) ? kept : valuesOf([read], workload.api.sources);
  });
  for (const id of without(sourcesOf(reads), sourcesOf(values))) workload.unrecorded.add(id);

  const config = { values, reads, snapshots, image: object.spec.template.spec.containers[0].image };
  if (before && areSame(inConfigMaps(values), inConfigMaps(before.values))) {
    const { isReturn, isRolledBack, tookWhatWasKeptOut } = before;
    Object.assign(config, { isReturn, isRolledBack, tookWhatWasKeptOut });
  }
  if (before && areSame(values, before.values)) {
    const { mayHaveFailed, triedSince } = before;
    Object.assign(config, { mayHaveFailed, triedSince });
  }
  return config;
}

/** Limit: after a deploy that confighash missed, it can't tell what the pods got. */
function followMissedWrite(workload, before) {
  const { config, refusal } = workload;
  if (before && areSame(before.reads, config.reads)) return;
  for (const id of without(sourcesOf(config.reads), sourcesOf(before?.reads ?? [])))
    workload.unrecorded.add(id);
  config.mayRollInVain = before !== undefined;
  if (refusal) refusal.isCertain = false;
}

/** The sources whose present content the workload may be refusing, or be halted for. */
function keptOut({ waves }, workload, sources) {
  const differing = workload.differing(sources);
  const isHalted = waves.mayBeHalted(workload, workload.live(sources), differing);
  return isHalted ? Object.keys(workload.config.snapshots) : refusedSources(workload, sources);
}

function followReturn(oracle, workload, before, { kind, intent, seen }) {
  const { config } = workload;
  const isAutomatic = intent.type === 'rollback' && intent.config !== undefined;
  if (isAutomatic) checkAutomaticRollback(oracle, workload, before);
  else if (kind === 'rollback') checkManualRollback(oracle, workload, before);
  if (kind) Object.assign(config, { isReturn: true, isRolledBack: kind === 'rollback' });
  // ConfigMaps that have run are a way back at once, in place of those that were just left.
  if (kind && workload.proven.some((each) => workload.hasSameConfigMaps(each, config)))
    workload.proven.push({ ...config, proof: 'likely' });

  if (kind) oracle.waves.returned(workload, seen.sources);

  // Content that is newer than a failure is not refused. If it may be the fix, nothing is.
  const live = workload.live(seen.sources);
  const differs = (id, values) => !areSame(from(id, values), from(id, before.values));
  const pinned = Object.keys(config.snapshots);
  const takenBack = pinned.filter((id) => differs(id, config.values));
  const isFixed = takenBack.some((id) => seen.sources.has(id) && differs(id, live));
  const byHand = [
    ...workload.differing(seen.sources),
    ...takenBack.filter((id) => !seen.sources.has(id)),
  ];
  const ids = isAutomatic ? (isFixed ? [] : takenBack) : byHand.filter((id) => pinned.includes(id));
  const content = (id) => from(id, seen.sources.has(id) ? live : before.values);
  refuse(workload, ids.map(content), seen.sources, oracle.clock.now);
}

/** A create, a deploy, a restart or a roll gives the present config, but for what is kept out. */
function checkRevision(oracle, workload, before, wasKeptOut, { kind, seen, warnings }) {
  const { config, refusal } = workload;
  const urgent = kind === 'roll' && urgencyOf(workload, seen.sources);
  const mayStayOut = urgent ? [...wasKeptOut, ...Object.keys(before.snapshots)] : wasKeptOut;
  const left = without(workload.differing(seen.sources), kind === 'deploy' ? [] : mayStayOut);
  oracle.expecting(workload, 'a new revision')(
    left.length === 0,
    `a ${kind} left out ${left}, which is neither refused nor halted`,
  );
  if (!before) return;

  const brought = without(inConfigMaps(config.values), before.values);
  const isWarned = (id) => warnings.some((warning) => warning.includes(id.split('/').at(-1)));
  const takesRefused = refusal?.isCertain && hasRefusedContent(workload, config.values);
  if (refusal?.isCertain) {
    const expect = oracle.expecting(workload, `a ${kind} while config is refused`);
    expect(
      !takesRefused || sourcesOf(refusedValues(workload)).some(isWarned),
      `a ${kind} brought refused config back, unwarned`,
    );
  }
  if (workload.haltedFor && kind !== 'roll') checkHalted(oracle, workload, brought, kind, isWarned);
  if (kind === 'deploy') {
    config.tookWhatWasKeptOut ||= brought.some((value) => wasKeptOut.includes(sourceOf(value)));
    config.tookOnlyRefused =
      takesRefused &&
      without(without(config.values, before.values), refusedValues(workload)).length === 0;
  }
  if (kind === 'deploy') workload.refusal = undefined;
  else if (takesRefused) refusal.isCertain = false;
}

/** A pinned workload that was told that it is halted is as safe as the one that refuses. */
function checkHalted(oracle, workload, brought, kind, isWarned) {
  const isRefused = (value) =>
    [...oracle.workloads.values()].some((each) => oracle.waves.refuses(each, value));
  const { values, wasSafe } = workload.haltedFor;
  const refused = values.filter(isRefused);
  if (!wasSafe || !workload.hasSnapshots || refused.length === 0) return;
  const taken = refused.filter((value) => brought.includes(value));
  oracle.expecting(workload, `a ${kind} while halted`)(
    taken.length === 0 || (kind === 'deploy' && sourcesOf(taken).some(isWarned)),
    `a ${kind} gave ${taken} to a halted workload, unwarned`,
  );
}

/** A change to the pod template that is confighash's alone. */
function checkRoll(oracle, workload, before, { intent, seen }) {
  const expect = oracle.expecting(workload, 'a roll');
  const { config } = workload;
  const change = without(config.values, before.values);
  const setting = (name) => workload.setting(name, seen);
  const sinceOpen = (oracle.clock.now + SLACK_MS) % WINDOW.everyMs;
  expect(change.length > 0 || before.mayRollInVain, 'a needless roll');
  expect(intent.type !== 'edit', 'a roll for a write that was no apply');
  if (seen.policies.length > 0) oracle.count('a roll beside policies');
  const obstacle =
    (setting('hold') === 'true' && 'during a hold') ||
    (seen.arePoliciesUnreadable && 'while the policies could not be listed') ||
    (setting('window') && sinceOpen >= WINDOW.openMs + 4 * SLACK_MS && 'outside its window');
  const urgent = urgencyOf(workload, seen.sources);
  expect(!obstacle || urgent, `a roll ${obstacle}`);
  if (obstacle && urgent) {
    const hasSnapshot = (id) => oracle.api.sources.has(before.snapshots[id]) && !before.isLost;
    const unasked = without(sourcesOf(change), urgent.ids).filter(hasSnapshot);
    oracle.expecting(workload, 'an urgent roll')(
      unasked.length === 0,
      `an urgent roll ${obstacle} brought ${unasked}, which is pinned`,
    );
  }
  const isThere = (id) =>
    seen.sources.has(id) || (id in config.snapshots && from(id, change).length === 0);
  expect(sourcesOf(config.reads).every(isThere), 'a roll while a source is missing');
  oracle.waves.rolled(
    workload,
    before,
    seen.sources,
    deadlinesOf(workload, oracle.timeoutMs).earliest,
  );
}
