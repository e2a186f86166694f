import pMap from 'p-map';
import type { Warn } from '../base/annotations.js';
import { UserError } from '../base/errors.js';
import type { NamespacedName } from '../base/objects.js';
import { nameOf, type Kind } from '../kinds/names.js';
import { isCustomKind, isWorkloadKind } from '../kinds/table.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { stalePodsOf, unknownSourceOf } from '../status/pods.js';
import type { SourceUse } from '../status/readers.js';
import type { WorkloadStatus } from '../status/workload.js';
import { PARALLEL, PARALLEL_LISTS } from './concurrency.js';
import { statusFromWebhook } from './dry-run.js';
import type { Inspector } from './inspector.js';
import { makerStatus, type MakerAddress, type MakerStatus } from './makers.js';
import { poll } from './poll.js';
import { findReaders } from './readers.js';
import { readStatuses } from './status.js';

/** A workload, or a source whose readers to wait for. */
export type Target = NamespacedName & { kind: Kind; mayBeUnread?: boolean };

/** Each once. */
export const uniqueTargets = (targets: Target[]) => [
  ...new Map(targets.map((each) => [`${each.namespace} ${nameOf(each)}`, each])).values(),
];

/** One workload that is waited for. If it was found as a reader, `source` names what it reads. */
export interface WaitItem extends Partial<SourceUse> {
  status: WorkloadStatus;
  source?: string;
  /** `failed`: waiting would not help. `unknown`: a source may not be read, or it hides its pods. */
  result: 'done' | 'waiting' | 'failed' | 'unknown';
  /** It owns no pod, and its status does not say that it has none. */
  hidesPods?: boolean;
}

/** What one poll found. There are no items until every maker has synced. */
export interface WaitState {
  makers: MakerStatus[];
  items: WaitItem[];
}

interface WaitOptions {
  /** The makers of Secrets to wait for first. The readers of those Secrets are then targets too. */
  makers?: MakerAddress[];
  /** By `performance.now()`. */
  deadline: number;
  watchedOnly?: boolean;
  onRetry: Warn;
}

/** How long the controller of a custom kind gets to make a pod, or to write a status. */
const FIRST_POD_MS = 10_000;

/** Yields the state at each poll. It ends when all are done, one can't be, or the deadline passes. */
export async function* waitFor(
  first: Inspector,
  targets: Target[],
  options: WaitOptions,
): AsyncGenerator<WaitState> {
  /** The statuses with no roll owed and no rollout under way, by uid and resourceVersion. */
  const finished = new Map<string, WorkloadStatus>();

  async function read(inspector: Inspector): Promise<WaitState> {
    const makers = await pMap(
      options.makers ?? [],
      (each) => makerStatus(inspector.client, each),
      PARALLEL,
    );
    // Until then the pods would be compared with the old Secret.
    if (makers.some(({ isSynced }) => !isSynced)) return { makers, items: [] };
    const made = makers.flatMap(({ source }) => (source ? { ...source, mayBeUnread: true } : []));
    const all = uniqueTargets([...targets, ...made]);
    const items = await readItems(inspector, all, options, async (update) => {
      const id = `${update.incoming.uid} ${update.incoming.resourceVersion}`;
      const status = finished.get(id) ?? (await verifiedStatus(inspector, update));
      if (status.owed.length === 0 && status.rollout?.phase === 'complete')
        finished.set(id, status);
      return status;
    });
    return { makers, items };
  }

  // A source can change without its workload changing, so success never rests on a cached status.
  async function check(inspector: Inspector) {
    const usesCache = finished.size > 0;
    const state = await read(inspector);
    if (!usesCache || state.items.some(({ result }) => result !== 'done')) return state;
    finished.clear();
    return read(await inspector.reopen());
  }

  let lastSawPods = performance.now();
  for await (const state of poll(first, check, options)) {
    yield state;
    if (!state.items.some(({ hidesPods }) => hidesPods)) lastSawPods = performance.now();
    // An operator tries again by itself, and its failure may be about an earlier generation.
    if (state.makers.some(({ isSynced }) => !isSynced)) continue;
    const isEarly = performance.now() - lastSawPods < FIRST_POD_MS;
    const results = new Set(
      state.items.map(({ result, hidesPods }) => (hidesPods && isEarly ? 'waiting' : result)),
    );
    if (!results.has('waiting') || results.has('failed') || results.has('unknown')) return;
  }
}

async function readItems(
  inspector: Inspector,
  targets: Target[],
  { watchedOnly }: WaitOptions,
  statusOf: (update: WorkloadUpdate) => Promise<WorkloadStatus>,
): Promise<WaitItem[]> {
  const workloads = targets.flatMap(({ kind, ...rest }) =>
    isWorkloadKind(kind) ? { kind, ...rest } : [],
  );
  const items: WaitItem[] = (await readStatuses(inspector, workloads, statusOf))
    .filter(({ watched }) => watched ?? !watchedOnly)
    .map((status) => checkPodOwner({ status, result: resultOf(status, true) }));
  let hasPods = items.every(({ status }) => status.pods);
  const sources = targets.flatMap(({ kind, ...rest }) =>
    isWorkloadKind(kind) ? [] : { kind, ...rest },
  );
  const readersOf = async ({ mayBeUnread, ...address }: (typeof sources)[number]) => ({
    address,
    found: await findReaders(inspector, address, { watchedOnly, mayBeUnread, statusOf }),
  });
  for (const { address, found } of await pMap(sources, readersOf, PARALLEL_LISTS)) {
    for (const use of found.readers) {
      const item = { ...use, source: nameOf(address), result: resultOf(use.status, use.watched) };
      // Among all readers, pods that others own are listed under those owners.
      items.push(watchedOnly ? checkPodOwner(item) : item);
    }
    hasPods &&= found.hasPods;
  }
  if (!hasPods) throw new UserError('cannot tell, since pods may not be listed');
  return items;
}

/** A custom kind may run its pods through other objects, as a Knative Service does. None is found then. */
function checkPodOwner(item: WaitItem): WaitItem {
  const { update, pods } = item.status;
  if (!update || item.result !== 'done' || pods?.length !== 0) return item;
  const { kind, progress } = update.incoming;
  const hidesPods = isCustomKind(kind) && (!progress.hasCounts || progress.total > 0);
  return hidesPods ? { ...item, result: 'unknown', hidesPods } : item;
}

/** A status that was checked against the sources: by the caller if it may, else by the webhook. */
export async function verifiedStatus(inspector: Inspector, update: WorkloadUpdate) {
  const { status, evaluation, namespace, isVerdict } = await inspector.inspect(update);
  if (evaluation ?? (isVerdict || !namespace)) return status;
  const fromWebhook = await statusFromWebhook(inspector.client, update);
  if (fromWebhook) return fromWebhook;
  throw new UserError(
    `confighash's webhook gave no verdict on ${nameOf(status)}: it is down, cannot read the config, or does not serve the namespace ${status.namespace}`,
  );
}

export function resultOf(status: WorkloadStatus, needsRollout: boolean): WaitItem['result'] {
  const { owed, halted, refused, rollout, update } = status;
  if (unknownSourceOf(status)) return 'unknown';
  // An owed roll comes first, since it may be the fix for a rollout that has failed.
  if (owed.length > 0 && update?.incoming.progress.state !== 'empty')
    return halted || owed.some((id) => refused?.includes(id)) ? 'failed' : 'waiting';
  if (needsRollout && rollout?.phase !== 'complete')
    return rollout?.phase === 'failed' ? 'failed' : 'waiting';
  return stalePodsOf(status).length > 0 ? 'waiting' : 'done';
}
