import type { Command } from 'commander';
import pMap from 'p-map';
import { nameOf, parseTarget } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import type { WorkloadAddress } from '../kinds/workload.js';
import { PARALLEL_LISTS } from '../operations/concurrency.js';
import { findCopies } from '../operations/copies.js';
import type { Inspector } from '../operations/inspector.js';
import type { QueuePlace } from '../operations/queue.js';
import { explainSource, explainWorkload, type LastRoll } from '../operations/why.js';
import type { PolicyDescription } from '../policy/describe.js';
import { listSome } from '../reporting/lists.js';
import {
  describeRollout,
  describePinWarnings,
  STATUS_HEADINGS,
  statusCells,
  statusJson,
} from '../reporting/status.js';
import type { SourceAddress } from '../sources/source.js';
import type { SourceUse } from '../status/readers.js';
import { noteNoPods, noteUnverified, openInspector } from './connect.js';
import { addInspectOptions, type InspectOptions } from './options.js';
import { formatTable, print, type Printable } from './output.js';
import { learnKinds } from './targets.js';

export function register(program: Command): void {
  addInspectOptions(program.command('why'), 'name')
    .description(
      "show a workload's pods, settings and sources, or every reader of a ConfigMap or Secret",
    )
    .argument('<kind/name>', 'such as deploy/web or secret/db')
    .argument('[name]', 'its name, if the kind stands alone')
    .option('-A, --all-namespaces', 'for a source, look in every namespace')
    .action(async (kind: string, name: string | undefined, options: InspectOptions) =>
      why(name === undefined ? kind : `${kind}/${name}`, options),
    );
}

async function why(target: string, options: InspectOptions): Promise<void> {
  await learnKinds([target], options);
  const { kind, name } = parseTarget(target);
  const { inspector, namespace } = await openInspector(options);
  const explanation = options.allNamespaces
    ? await showCopies(inspector, await findCopies(inspector, { kind, name }))
    : isWorkloadKind(kind)
      ? await showWorkload(inspector, { kind, namespace, name })
      : await showSource(inspector, { kind, namespace, name });
  noteUnverified(inspector);
  print(options, explanation);
}

const readerTable = (readers: SourceUse[]) => [
  ['NAMESPACE', 'READER', 'KEYS', ...STATUS_HEADINGS],
  ...readers.map(({ status, keys }) => [
    status.namespace,
    nameOf(status),
    keys.join(', '),
    ...statusCells(status),
  ]),
];

const readerJson = ({ status, watched, keys }: SourceUse) => ({
  ...statusJson(status),
  watched,
  keys,
});

async function showCopies(inspector: Inspector, copies: SourceAddress[]): Promise<Printable> {
  const explain = async (address: SourceAddress) => ({
    address,
    ...(await explainSource(inspector, address)),
  });
  const all = await pMap(copies, explain, PARALLEL_LISTS);
  if (all.some(({ hasPods }) => !hasPods)) noteNoPods();
  const items = all.map(({ address, written, readers }) => ({
    ...address,
    written,
    readers: readers.map(readerJson),
  }));
  return {
    data: { items },
    objects: items.flatMap(({ readers }) => readers),
    table: readerTable(all.flatMap(({ readers }) => readers)),
  };
}

async function showSource(inspector: Inspector, address: SourceAddress): Promise<Printable> {
  const { readers, hasPods, isAbsent, written } = await explainSource(inspector, address);
  if (!hasPods) noteNoPods();
  const isShared = readers.some(({ status }) => status.namespace !== address.namespace);
  const table = readerTable(readers).map((row) => row.slice(isShared ? 0 : 1));
  const summary = [
    ['Source:', `${nameOf(address)} in ${address.namespace}${isAbsent ? ', which is absent' : ''}`],
    ...(written ? [['Last written:', `${written.time} by ${written.manager}`]] : []),
  ];
  const text = `${formatTable(summary)}\n${readers.length > 0 ? '' : 'Nothing reads it.\n'}`;
  const items = readers.map(readerJson);
  return { data: { ...address, written, readers: items }, objects: items, text, table };
}

async function showWorkload(inspector: Inspector, address: WorkloadAddress): Promise<Printable> {
  const { status, sources, policy, lastRoll, warnings, queue } = await explainWorkload(
    inspector,
    address,
  );
  if (!status.pods) noteNoPods();
  const json = statusJson(status);
  const { pods, stalePods, remedy } = json;
  const stale = stalePods.length > 0 ? `; stale: ${listSome(stalePods)}` : '';
  const summary = [
    ['Workload:', `${nameOf(status)} in ${address.namespace}`],
    ...(status.podOwner ? [['Run by:', nameOf(status.podOwner)]] : []),
    ['State:', [status.state, status.reason].filter(Boolean).join(': ')],
    ...(queue ? [['Queue:', describeQueue(queue, address.namespace)]] : []),
    ['Pods:', `${pods.current} of ${pods.total} current${stale}`],
    ...(remedy ? [['Next step:', remedy]] : []),
    ['Rollout:', [json.rollout, describeRollout(status)].filter(Boolean).join(': ')],
    ['Stamp:', status.stamp ?? 'none'],
    ['Last roll:', describeRoll(lastRoll)],
    ...(policy === null ? [['Settings:', UNKNOWN_SETTINGS]] : []),
    ...[...describePinWarnings(status), ...warnings].map((warning) => ['Warning:', warning]),
  ];
  const hasPins = status.update?.pins !== undefined;
  const rows = [...sources].map(
    ([id, { state, keys, reason, ignoredKeys, snapshot, refused, reloaded }]) => [
      id,
      refused ? 'refused' : reloaded && state === 'current' ? 'reloaded' : state,
      ...(hasPins ? [snapshot ?? '-'] : []),
      keys.join(', '),
      reason ?? ignoredKeys.join(', '),
    ],
  );
  return {
    data: {
      ...json,
      stamp: status.stamp,
      policy,
      lastRoll,
      queue,
      sources: [...sources.values()],
      warnings,
    },
    objects: [...sources.values()],
    text:
      formatTable(summary) +
      (policy ? `\n${formatPolicy(policy)}` : '') +
      (rows.length > 0 ? '\n' : ''),
    table: [['SOURCE', 'STATE', ...(hasPins ? ['SNAPSHOT'] : []), 'KEYS', 'IGNORED'], ...rows],
  };
}

const UNKNOWN_SETTINGS =
  "unknown; they take the right to read confighash's Lease, the Namespace and the policies, or to patch the workload while the webhook is up";

const formatPolicy = (policy: PolicyDescription) =>
  formatTable([
    ['SETTING', 'VALUE', 'FROM'],
    ...Object.entries(policy).map(([name, { value, from }]) => [name, String(value), from]),
  ]);

function describeQueue({ place, length, waitsFor }: QueuePlace, namespace: string): string {
  const whom = listSome(waitsFor) || 'rollouts in other namespaces, or for the leader';
  return `place ${place} of ${length} in ${namespace}; it waits for ${whom}`;
}

function describeRoll({ cause, time = '', message = '' }: LastRoll): string {
  if (cause === 'none') return 'none since it was created';
  if (cause === 'template') return 'none for config since its pod template was last written';
  return `${time}  ${message}`;
}
