// Tells of each change once, when no workload is moving for it any more. A change opens only when this
// leader sees a rollout for it under way, so a new leader repeats nothing.
import { RECORD } from '../base/names.js';
import { nameOf } from '../kinds/names.js';
import type { Waiting } from '../pacing/deferral.js';
import { changesIn, lastRevision, type SourceChange } from '../reporting/history.js';
import type { Notice } from '../reporting/notice.js';
import { addressKey, addressOf, isSourceId } from '../sources/source.js';
import { MAX_NAMED } from '../stamping/changes.js';
import { parseRecord, type WorkloadRecord } from '../stamping/record.js';
import type { Step } from './messages.js';
import { isListed, type OpenChange, type State, type Tracked } from './state.js';

/** The id of the timer that looks whether a change has come to rest. */
export const NOTICES = 'notices';
const LOOK_MS = 1000;
const MOVING = ['reading', 'settling', 'queued', 'due', 'writing'];

/** Whether a workload's present revision brought this very change. */
function hasFollowed({ workload }: Tracked, source: SourceChange): boolean {
  const changes = changesIn(
    lastRevision(parseRecord(workload.annotations[RECORD])),
    workload.namespace,
  );
  return changes.some(
    (each) => addressKey(each) === addressKey(source) && each.time === source.time,
  );
}

/** A workload has begun a revision with new config, or has completed one that had failed. `waited` is the wait that this ended. */
export function joinChange(step: Step, tracked: Tracked, waited?: Waiting): void {
  const { announces, inputs, changes } = step.state;
  if (!announces) return;
  const { annotations, namespace } = tracked.workload;
  for (const source of changesIn(lastRevision(parseRecord(annotations[RECORD])), namespace)) {
    const id = addressKey(source);
    // The notice for the workloads that went ahead has named this one as still to follow.
    const isLate = waited && waited.reason !== 'halted' && !waited.released && !changes.has(id);
    openChange(
      step,
      tracked,
      source,
      isLate &&
        inputs.get(id)?.consumers.some((other) => other !== tracked && hasFollowed(other, source)),
    );
  }
}

/** A new leader takes up a change that is still rolling or queued, since that can't have been told. */
export function resumeChange(
  step: Step,
  tracked: Tracked,
  record: WorkloadRecord | undefined,
): void {
  if (tracked.arriving?.state === 'rolling') joinChange(step, tracked);
  for (const id of record?.waiting?.reason === 'queue'
    ? record.waiting.sources.filter(isSourceId)
    : []) {
    openChange(step, tracked, {
      ...addressOf(id, tracked.workload.namespace),
      keys: [],
      moreKeys: false,
      managers: [],
    });
  }
}

export function openChange(
  { state, effects, now }: Step,
  tracked: Tracked,
  source: SourceChange,
  isTold = false,
): void {
  if (!state.announces) return;
  if (state.changes.size === 0) effects.push({ type: 'timer', id: NOTICES, at: now + LOOK_MS });
  const open = state.changes.get(addressKey(source)) ?? {
    source,
    members: new Set<Tracked>(),
    isTold,
  };
  const union = (field: 'keys' | 'managers') =>
    [...new Set([...open.source[field], ...source[field]])].slice(0, MAX_NAMED);
  open.source = {
    ...open.source,
    time: source.time ?? open.source.time,
    keys: union('keys'),
    managers: union('managers'),
  };
  open.members.add(tracked);
  state.changes.set(addressKey(source), open);
}

export function announce({ state, effects, now }: Step): void {
  const notices = new Map<string, Notice>();
  for (const [id, change] of state.changes) {
    const notice = isListed(state) ? noticeOf(state, id, change) : undefined;
    if (!notice) continue;
    state.changes.delete(id);
    const { sources, ...rest } = notice;
    const isNews =
      notice.outcome !== 'finished' ||
      (!change.isTold && notice.followed.length + notice.waiting.length > 0);
    // Sources that went the same way, as in one release, share a notice.
    const same = JSON.stringify(rest);
    if (isNews)
      notices.set(same, { ...rest, sources: [...(notices.get(same)?.sources ?? []), ...sources] });
  }
  for (const notice of notices.values()) effects.push({ type: 'notify', notice });
  if (state.changes.size > 0) effects.push({ type: 'timer', id: NOTICES, at: now + LOOK_MS });
}

type Group = Exclude<keyof Notice, 'outcome' | 'sources'>;

/** Undefined while a workload is still moving. */
function noticeOf(
  { inputs, workloads }: State,
  id: string,
  { source, members }: OpenChange,
): Notice | undefined {
  const groups: Record<Group, string[]> = {
    followed: [],
    failed: [],
    rolledBack: [],
    halted: [],
    waiting: [],
  };
  const all = [...new Set([...members, ...(inputs.get(id)?.consumers ?? [])])].filter(
    (each) => workloads.get(each.id) === each,
  );
  if (all.some((each) => groupFor(each, id, members.has(each)) === 'moving')) return undefined;
  for (const tracked of all) {
    // It may have followed under another leader.
    const group = groupFor(tracked, id, members.has(tracked) || hasFollowed(tracked, source));
    if (group && group !== 'moving')
      groups[group].push(`${tracked.workload.namespace}/${nameOf(tracked.workload)}`);
  }
  for (const names of Object.values(groups)) names.sort();
  const { rolledBack, halted, failed } = groups;
  const outcome =
    rolledBack.length > 0
      ? 'rolled-back'
      : halted.length > 0
        ? 'halted'
        : failed.length > 0
          ? 'failed'
          : 'finished';
  return { outcome, sources: [source], ...groups };
}

function groupFor(
  { phase, assessment, arriving }: Tracked,
  id: string,
  isMember: boolean,
): Group | 'moving' | undefined {
  const difference = assessment?.differences?.get(id);
  if (phase.name === 'off' || (assessment && !difference && !isMember)) return undefined;
  if (MOVING.includes(phase.name) || (isMember && arriving?.state === 'rolling')) return 'moving';
  if (difference?.isRefused) return 'rolledBack';
  if (isMember && arriving?.state === 'failed') return 'failed';
  if (difference) return phase.name === 'halted' ? 'halted' : 'waiting';
  return arriving ? 'waiting' : 'followed';
}
