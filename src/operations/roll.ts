// Lets owed rolls through at once. pacing/urgency.ts says what that passes.
import pMap from 'p-map';
import { messageOf, UserError } from '../base/errors.js';
import { ROLL } from '../base/names.js';
import { nameOf, type Kind } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import { identityOf, type WorkloadAddress } from '../kinds/workload.js';
import { isPermanentError } from '../kube/client/errors.js';
import { WorkloadClient } from '../kube/workloads.js';
import type { RollRequest } from '../pacing/urgency.js';
import { describeWaiting } from '../reporting/waiting.js';
import { sourceKey, type SourceId } from '../sources/source.js';
import { WorkloadUpdate } from '../stamping/update.js';
import type { WorkloadStatus } from '../status/workload.js';
import { PARALLEL } from './concurrency.js';
import type { Inspector } from './inspector.js';
import { verifiedStatus } from './wait.js';

export interface RollResult extends WorkloadAddress {
  /** `queued`: it goes as soon as its canary, its order and the cluster's limit allow. */
  result: 'rolled' | 'queued' | 'unchanged' | 'skipped';
  reason?: string;
  /** The sources that were asked for, and the others whose change goes along. */
  sources: SourceId[];
  takesAlong: SourceId[];
}

interface RollQuery extends Omit<RollRequest, 'sources'> {
  /** Undefined for all namespaces. */
  namespace: string | undefined;
  targets: { kind: Kind; name: string }[];
  isDryRun: boolean;
}

/** A workload whose status was checked against its sources. */
interface Reader {
  update: WorkloadUpdate;
  status: WorkloadStatus;
}

export async function roll(inspector: Inspector, query: RollQuery): Promise<RollResult[]> {
  const all = await inspector.workloads(query.namespace);
  const named = await namedSources(inspector, all, query);
  // Another workload may have failed with any source that these would take along.
  const inputs = new Set([...named.keys()].flatMap(sourceKeysOf));
  const readers = await pMap(
    all.filter((update) => sourceKeysOf(update).some((key) => inputs.has(key))),
    async (update) => ({ update, status: await verifiedStatus(inspector, update) }),
    PARALLEL,
  );
  const failures = new Map(readers.flatMap(failuresOf));
  const workloads = new WorkloadClient(inspector.client, inspector.catalog);

  async function rollOne({ update, status }: Reader): Promise<RollResult> {
    const asked = named.get(update);
    const sources = status.owed.filter((id) => asked === 'all' || asked?.includes(id));
    const takesAlong = status.owed.filter((id) => !sources.includes(id) && !status.pins?.[id]);
    const item = { ...identityOf(update.incoming), sources, takesAlong: [] };
    if (sources.length === 0) return { ...item, result: 'unchanged', reason: 'no roll is owed' };
    const obstacle = obstacleTo([...sources, ...takesAlong], { update, status }, failures);
    if (obstacle) return { ...item, result: 'skipped', reason: obstacle };

    const request = { reason: query.reason, sources, allAtOnce: query.allAtOnce };
    const send = async (isDryRun: boolean) =>
      outcomeOf(await workloads.askForRoll(update.incoming, request, isDryRun), update, query);
    try {
      // A webhook that is down would leave the request on the workload, so a dry run goes first.
      const tried = await send(true);
      const outcome = query.isDryRun || tried.result === 'skipped' ? tried : await send(false);
      return { ...item, ...outcome, takesAlong: outcome.result === 'skipped' ? [] : takesAlong };
    } catch (error) {
      if (!isPermanentError(error)) throw error;
      return { ...item, result: 'skipped', reason: messageOf(error) };
    }
  }
  return pMap(
    readers.filter(({ update }) => named.has(update)),
    rollOne,
    PARALLEL,
  );
}

const sourceKeysOf = ({ record, incoming }: WorkloadUpdate) =>
  [...(record?.entries.keys() ?? [])].map((id) => sourceKey(id, incoming));

/** The workloads that the targets select, each with the sources that were named for it. */
async function namedSources(inspector: Inspector, all: WorkloadUpdate[], query: RollQuery) {
  const named = new Map<WorkloadUpdate, SourceId[] | 'all'>();
  for (const { kind, name } of query.targets) {
    const { namespace } = query;
    if (isWorkloadKind(kind)) {
      if (namespace === undefined) throw new UserError('-A takes only ConfigMaps and Secrets');
      const { uid } = (await inspector.workload({ kind, namespace, name })).update.incoming;
      const update = all.find(
        ({ incoming, record }) => incoming.uid === uid && record?.entries.size,
      );
      if (!update) throw new UserError(`confighash watches no config of ${nameOf({ kind, name })}`);
      named.set(update, 'all');
      continue;
    }
    const id: SourceId = `${kind}/${name}`;
    const consumers = all.filter(({ record }) => record?.entries.has(id));
    if (consumers.length === 0)
      throw new UserError(
        `confighash rolls no workload for ${id} in ${namespace ?? 'any namespace'}`,
      );
    for (const update of consumers) {
      const known = named.get(update) ?? [];
      named.set(update, known === 'all' ? known : [...known, id]);
    }
  }
  return named;
}

/** The sources whose present content has failed in a workload, or was taken back from it. */
function failuresOf({ update: { record, incoming }, status }: Reader): [string, string][] {
  const tried = (record?.unproven?.sources ?? record?.cause ?? []) as SourceId[];
  const failed = status.rollout?.phase === 'failed' ? tried : [];
  return [...failed.filter((id) => !status.owed.includes(id)), ...(status.refused ?? [])].map(
    (id) => [sourceKey(id, incoming), nameOf(incoming)],
  );
}

function obstacleTo(ids: SourceId[], { status }: Reader, failures: Map<string, string>) {
  if (status.state === 'missing') return status.reason;
  for (const id of ids) {
    const by = failures.get(sourceKey(id, status));
    if (by)
      return `it would take ${id}, which has failed or was rolled back in ${by}; fix that first`;
  }
  return undefined;
}

function outcomeOf(
  written: WorkloadUpdate['incoming'],
  before: WorkloadUpdate,
  { reason }: RollQuery,
): Pick<RollResult, 'result' | 'reason'> {
  if (ROLL in written.annotations)
    throw new UserError('the webhook did not take the request; run "confighash doctor"');
  const { waiting, urgent } = WorkloadUpdate.unchanged(written, before.settings).record ?? {};
  if (waiting?.reason === 'queue' && waiting.urgent?.reason === reason) return { result: 'queued' };
  // A pinned workload goes on waiting for the ConfigMaps that a halt keeps out.
  const isStopped = waiting && (!waiting.kept || waiting.sources.some((id) => !waiting.kept?.[id]));
  if (urgent === reason && !isStopped) return { result: 'rolled' };
  return waiting
    ? { result: 'skipped', reason: describeWaiting(waiting) }
    : { result: 'unchanged', reason: 'no roll is owed any more' };
}
