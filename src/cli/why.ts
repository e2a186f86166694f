import type { Command } from 'commander';
import { formatTime } from '../base/duration.js';
import type { WorkloadObject } from '../base/objects.js';
import { nameOf, parseTarget } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import type { WorkloadAddress } from '../kinds/workload.js';
import { Arrivals } from '../operations/arrivals.js';
import { eventsPath, latestEvent, type StoredEvent } from '../kube/events.js';
import type { Inspector } from '../operations/inspector.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { PodReader } from '../kube/pods.js';
import { findReaders } from '../operations/readers.js';
import { ownVerdict } from '../operations/verdicts.js';
import { listSome, type Arrival } from '../reporting/arrival.js';
import { rollReport } from '../reporting/events.js';
import { lastRevision } from '../reporting/history.js';
import { problemsOf } from '../reporting/problems.js';
import { describeSources } from '../reporting/sources.js';
import { verdictOf } from '../reporting/verdict.js';
import type { SourceAddress } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { ARRIVAL_HEADINGS, arrivalCells, describePinTrouble, NO_PODS_NOTE } from './arrivals.js';
import { inspecting } from './connect.js';
import { addInspectOptions, type InspectOptions } from './options.js';
import { formatTable, print, type Printable } from './output.js';
import { learnKinds } from './targets.js';

export function register(program: Command): void {
  addInspectOptions(program.command('why'), 'name')
    .description("show a workload's sources and pods, or every reader of a ConfigMap or Secret")
    .argument('<kind/name>', 'such as deploy/web or secret/db')
    .argument('[name]', 'its name, if the kind stands alone')
    .action(async (kind: string, name: string | undefined, options: InspectOptions) =>
      why(name === undefined ? kind : `${kind}/${name}`, options),
    );
}

async function why(target: string, options: InspectOptions): Promise<void> {
  await learnKinds([target], options);
  const { kind, name } = parseTarget(target);
  const explanation = await inspecting(options, (inspector, namespace) => {
    const arrivals = new Arrivals(inspector, new PodReader(inspector.client), ownVerdict);
    return isWorkloadKind(kind)
      ? explainWorkload(arrivals, { kind, namespace, name })
      : explainSource(arrivals, { kind, namespace, name });
  });
  print(options, explanation);
}

async function explainSource(arrivals: Arrivals, address: SourceAddress): Promise<Printable> {
  const found = await findReaders(arrivals, address, { withBatch: true });
  if (!found.hasPods) process.stderr.write(NO_PODS_NOTE);
  const readers = found.readers.map(({ arrival }) => arrival);
  const age = await arrivals.age(address);
  const [writer] = age && age !== 'unknown' ? age.writers : [];
  const written = writer && { time: formatTime(writer.at * 1000), manager: writer.manager };
  const isShared = readers.some(({ namespace }) => namespace !== address.namespace);
  const rows = readers.map((each) => [
    each.namespace,
    nameOf(each),
    each.keys.join(', '),
    ...arrivalCells(each),
  ]);
  const table = [['NAMESPACE', 'READER', 'KEYS', ...ARRIVAL_HEADINGS], ...rows].map((row) =>
    row.slice(isShared ? 0 : 1),
  );
  const summary = [
    [
      'Source:',
      `${nameOf(address)} in ${address.namespace}${age === null ? ', which is absent' : ''}`,
    ],
    ...(written ? [['Last written:', `${written.time} by ${written.manager}`]] : []),
  ];
  const text = `${formatTable(summary)}\n${rows.length > 0 ? '' : 'Nothing reads it.\n'}`;
  return { data: { ...address, written, readers }, objects: readers, text, table };
}

async function explainWorkload(arrivals: Arrivals, address: WorkloadAddress): Promise<Printable> {
  const { inspector } = arrivals;
  const { update, object, selector } = await inspector.workload(address);
  const inspection = await inspector.inspect(update);
  const verdict = verdictOf(inspection, Date.now());
  const [arrival] = (await arrivals.ofWorkloads([{ update, selector, verdict }])).map(
    (each) => each.arrival,
  );
  if (arrival?.podsFrom === 'status') process.stderr.write(NO_PODS_NOTE);
  const sources = describeSources(inspection);
  const lastRoll = await lastRollOf(inspector, update, object);
  const warnings = problemsOf(update, inspection.namespace?.annotations);

  const summary = [
    ['Workload:', `${nameOf(update.incoming)} in ${address.namespace}`],
    ...(verdict.driver ? [['Run by:', nameOf(verdict.driver)]] : []),
    ['State:', [verdict.state, verdict.reason].filter(Boolean).join(': ')],
    ...(arrival ? podLines(arrival) : []),
    ['Stamp:', verdict.stamp ?? 'none'],
    ['Last roll:', describeRoll(lastRoll)],
    ...[...(arrival ? describePinTrouble(arrival) : []), ...warnings].map((warning) => [
      'Warning:',
      warning,
    ]),
  ];
  const rows = [...sources].map(([id, { state, keys, reason, ignoredKeys, snapshot, refused }]) => [
    id,
    refused ? 'refused' : state,
    ...(update.pins ? [snapshot ?? '-'] : []),
    keys.join(', '),
    reason ?? ignoredKeys.join(', '),
  ]);
  return {
    data: { ...arrival, stamp: verdict.stamp, lastRoll, sources: [...sources.values()], warnings },
    objects: [...sources.values()],
    text: formatTable(summary) + (rows.length > 0 ? '\n' : ''),
    table: [['SOURCE', 'STATE', ...(update.pins ? ['SNAPSHOT'] : []), 'KEYS', 'IGNORED'], ...rows],
  };
}

function podLines({ pods, rollout, stalePods, remedy }: Arrival): string[][] {
  const stale = stalePods.length > 0 ? `; stale: ${listSome(stalePods)}` : '';
  return [
    ['Pods:', `${pods.current} of ${pods.total} current${stale}`],
    ...(remedy ? [['Replaced by:', remedy]] : []),
    ['Rollout:', rollout ?? ''],
  ];
}

interface LastRoll {
  cause: 'config' | 'template' | 'none' | 'rollback';
  time?: string;
  sources?: string[];
  /** As its Event has it, with the keys where they are known. */
  message?: string;
}

async function lastRollOf(
  { client }: Inspector,
  update: WorkloadUpdate,
  object: WorkloadObject,
): Promise<LastRoll> {
  const last = lastRevision(update.record);
  if (last?.undo) {
    const sources = Object.keys(last.sources ?? {});
    return {
      cause: 'rollback',
      time: formatTime(last.at * 1000),
      sources,
      message: 'Taken back to an earlier revision',
    };
  }
  const at = update.record?.rolls.at(-1);
  const sources = update.record?.cause ?? [];
  if (at === undefined || sources.length === 0) {
    return { cause: object.metadata?.generation === 1 ? 'none' : 'template' };
  }
  const fieldSelector = `involvedObject.uid=${object.metadata?.uid ?? ''},reason=ConfigChanged`;
  const events = await client
    .list<StoredEvent>(eventsPath(update.incoming.namespace), { query: { fieldSelector } })
    .catch(unlessForbidden);
  const noted = last?.sources;
  // The record rounds its time up, and an Event rounds it down.
  const message =
    latestEvent(events?.items, at - 1) ??
    rollReport(
      sources.map((id) => [id, noted?.[id]?.keys ?? []]),
      false,
      update.action,
    ).message;
  return { cause: 'config', time: formatTime(at * 1000), sources, message };
}

function describeRoll({ cause, time = '', message = '' }: LastRoll): string {
  if (cause === 'none') return 'none since it was created';
  if (cause === 'template') return 'none for config since its pod template was last written';
  return `${time}  ${message}`;
}
