// A ConfigChange is one entry in the log of changes, such as `db-7f3a9c` for a new password in
// `secret/db`. The types come from these schemas, and so does the CRD: after a change here, run
// `npm run crds`. Fields may be added, but a stored entry must stay readable.
import * as v from 'valibot';
import { POLICY_API_VERSION } from '../policy/spec.js';

export const CONFIG_CHANGE = {
  apiVersion: POLICY_API_VERSION,
  kind: 'ConfigChange',
  resource: 'configchanges',
} as const;

export const PHASES = [
  'Waiting',
  'Rolling',
  'Complete',
  'Failed',
  'RolledBack',
  'Superseded',
  'Observed',
] as const;
export type ChangePhase = (typeof PHASES)[number];

/** What a change has come to for one workload. The worst are first, and are the last to go unlisted. */
export const OUTCOMES = [
  'Failed',
  'RolledBack',
  'Dropped',
  'Halted',
  'Rolling',
  'Waiting',
  'Superseded',
  'Complete',
  'InPlace',
  // Under `--observe`.
  'Missed',
  'Needless',
  'WouldRoll',
  'NoRoll',
] as const;
export type ChangeOutcome = (typeof OUTCOMES)[number];

export const ACTIONS = ['rollback', 'release', 'roll'] as const;

const said = <T extends v.GenericSchema>(schema: T, description: string) =>
  v.pipe(schema, v.description(description));
const text = (description: string) => said(v.string(), description);
const count = (description: string) => said(v.pipe(v.number(), v.integer()), description);

const Comparison = v.object({
  wouldRoll: count('How often confighash would have rolled a workload.'),
  restartedByOthers: count('How often Reloader, Wave or a person restarted one for config.'),
  needless: count('Those restarts that confighash would not have made.'),
  missed: count('The rolls that nobody made within a minute.'),
});
export type Comparison = v.InferOutput<typeof Comparison>;

export const ChangeSpec = v.object({
  source: text('What changed, as KIND/NAME.'),
  keys: v.optional(said(v.array(v.string()), 'The changed keys that something reads.')),
  moreKeys: v.optional(said(v.boolean(), 'Keys have changed that are not named.')),
  time: text('When it changed.'),
  manager: v.optional(text('The field manager that wrote the keys, such as helm.')),
  resourceVersion: v.optional(text("The source's version, to find the write in the audit log.")),
  helmRelease: v.optional(text('The Helm release that the source belongs to.')),
});

const WorkloadEntry = v.object({
  name: text('Such as deployment/web.'),
  namespace: v.optional(text("Its namespace, if that is not the source's.")),
  outcome: said(v.picklist(OUTCOMES), 'What the change has come to for it.'),
  message: v.optional(text('Why.')),
  time: text('Since when that is so.'),
  comparison: v.optional(said(Comparison, 'While observing: the counts for this workload.')),
});
export type WorkloadEntry = v.InferOutput<typeof WorkloadEntry>;

const Action = v.object({
  type: said(v.picklist(ACTIONS), 'The command.'),
  user: text('Who ran it. That is a hint, and the audit log is the proof.'),
  time: text('When.'),
  reason: v.optional(text('The reason that was given to confighash roll.')),
});
export type ChangeAction = v.InferOutput<typeof Action>;

const Condition = v.object({
  type: text('Progressing, or Complete.'),
  status: said(v.picklist(['True', 'False', 'Unknown']), 'True, False or Unknown.'),
  reason: text('The phase.'),
  message: text('How many workloads have each outcome.'),
  lastTransitionTime: text('When the status last changed.'),
});

export const ChangeStatus = v.object({
  phase: said(v.picklist(PHASES), 'How far the change has come.'),
  keys: v.optional(text('The first few keys, for the column of kubectl get.')),
  progress: text('The workloads that have it, out of all that read it, such as 5/6.'),
  counts: said(v.record(v.string(), v.pipe(v.number(), v.integer())), 'Workloads by outcome.'),
  conditions: said(v.array(Condition), 'For kubectl wait.'),
  workloads: said(v.array(WorkloadEntry), 'At most 50 of its readers, the worst first.'),
  actions: v.optional(said(v.array(Action), 'Who ran rollback, release or roll.')),
  repeats: v.optional(count('How many later changes of a flapping source this entry stands for.')),
  latest: said(
    v.object({
      resourceVersion: v.optional(text('Its version.')),
      time: text('When it was written.'),
    }),
    'The last write to the source that this entry takes into account.',
  ),
  comparison: v.optional(said(Comparison, 'While observing: the counts for all its readers.')),
});

const Format = v.object({
  metadata: v.object({ name: v.string(), namespace: v.string() }),
  spec: ChangeSpec,
  status: ChangeStatus,
});
export type ConfigChange = v.InferOutput<typeof Format>;

/** Undefined for an object that confighash has not written. */
export function parseChange(object: unknown): ConfigChange | undefined {
  const parsed = v.safeParse(Format, object);
  return parsed.success ? parsed.output : undefined;
}
