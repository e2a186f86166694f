// What `on-failure: rollback` and `confighash rollback` promise.
import { deadlinesOf } from './proof.js';
import { areSame, inConfigMaps, readBy, without } from './values.js';

/** The leader lists a workload's pods at least once a minute. */
const DUE_MS = 75_000;

const hasSameTemplate = (a, b) => a.image === b.image && areSame(a.reads, b.reads);

/** A new pod template and new config may need each other, unless that config was refused or halted. */
const mayGoBack = (failed, proven) => hasSameTemplate(failed, proven) || failed.tookWhatWasKeptOut;

export function checkRollbackIsMade(oracle, workload) {
  const { config, api } = workload;
  if (config.failedAt === undefined || config.proof || config.isReturn) return;
  if (workload.setting('on-failure') !== 'rollback' || !workload.isPinned) return;
  const targets = workload.lastProven();
  const isWayBack = (target) =>
    (hasSameTemplate(config, target) ||
      (config.tookOnlyRefused && areSame(config.reads, target.reads))) &&
    !workload.hasSameConfigMaps(config, target) &&
    // Limit: a snapshot that someone has deleted can't be made again.
    !target.isLost;
  if (targets.at(-1)?.proof !== 'certain' || !targets.every(isWayBack)) return;
  const since = Math.max(config.failedAt, oracle.undisturbedSince(workload));
  if (!config.isDue) oracle.count('a due rollback');
  config.isDue = true;
  if (api.clock.now - since > DUE_MS) oracle.fail(workload, 'a rollback is due, and has not come');
}

/** `failed` is the config that the workload has just left. */
export function checkAutomaticRollback(oracle, workload, failed) {
  const expect = oracle.expecting(workload, 'an automatic rollback');
  const targets = workload.lastProven().filter((each) => isTarget(workload, each));
  expect(workload.setting('on-failure') === 'rollback', 'a rollback that nobody asked for');
  const isLate =
    oracle.clock.now - failed.triedSince >= deadlinesOf(workload, oracle.timeoutMs).earliest;
  expect(failed.mayHaveFailed || isLate, 'a rollback of config that has not failed');
  expect(
    targets.length > 0,
    `a rollback to ${workload.config.values}, which is not the last proven config`,
  );
  expect(
    targets.length === 0 || targets.some((target) => mayGoBack(failed, target)),
    'a rollback of config that came with a new pod template',
  );
}

export function checkManualRollback(oracle, workload, left) {
  if (workload.hasSameConfigMaps(workload.config, left)) return;
  const expect = oracle.expecting(workload, 'a rollback by hand');
  const earlier = workload.lastProven((each) => !workload.hasSameConfigMaps(each, left));
  expect(!left.isRolledBack, 'a second rollback went further');
  expect(
    earlier.some((each) => isTarget(workload, each)),
    `a rollback by hand to ${workload.config.values}, and not to ${earlier[0]?.values}`,
  );
}

/** A source that the proven revision did not read stays as it is. */
function isTarget({ config }, proven) {
  const shared = readBy(config.reads, inConfigMaps(proven.values));
  return without(shared, config.values).length === 0;
}
