// What `confighash report` says: the observer's counts, when it was not running, and what needs care.
import pMap from 'p-map';
import { formatTime } from '../base/duration.js';
import { groupBy } from '../base/group.js';
import { IGNORE_SOURCES, MIN_INTERVAL, RELOAD_SOURCES } from '../base/names.js';
import { DEFAULT_SETTINGS } from '../base/settings.js';
import { gapsIn, OBSERVED, parseCoverage } from '../changes/coverage.js';
import { lastTimeOf } from '../changes/identity.js';
import { flappingSources, sumUp, type Care } from '../changes/report.js';
import { MAX_PER_NAMESPACE } from '../changes/retention.js';
import type { ConfigChange } from '../changes/spec.js';
import { nameOf } from '../kinds/names.js';
import { Catalog } from '../kube/catalog.js';
import type { KubeClient } from '../kube/client/client.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { findInstallation, type PublishedSettings } from '../kube/installation.js';
import type { Lease } from '../kube/lease.js';
import { whyOutOfScope } from '../kube/namespaces.js';
import { listWorkloads } from '../kube/workloads.js';
import { listSome } from '../reporting/lists.js';
import type { SourceId } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { readChanges } from './changes.js';
import { PARALLEL } from './concurrency.js';
import { reloadedBySidecar, writtenByItself } from './needless-rolls.js';

interface Query {
  /** Undefined is the whole cluster. */
  namespace: string | undefined;
  /** The namespace that confighash runs in, if the user has named it. */
  own: string | undefined;
  periodMs: number;
}

export async function readReport(client: KubeClient, { namespace, own, periodMs }: Query) {
  const now = Math.floor(Date.now() / 1000);
  const since = now - Math.ceil(periodMs / 1000);
  const [all, installation] = await Promise.all([
    readChanges(client, namespace),
    findInstallation(client, own),
  ]);
  const observed = all.filter(
    (each) => each.status.phase === 'Observed' && lastTimeOf(each) >= since,
  );
  const { lease, published } = installation;
  const sum = sumUp(observed);
  const gaps = lease ? gapsOf(lease, published, [since, now]) : undefined;
  const scope = { own: installation.namespace, only: published?.namespaces ?? [] };
  const care = await readCare(
    client,
    namespace,
    published,
    flappingSources(observed, published?.flapLimit),
  ).then(
    (found) => found.filter((each) => whyOutOfScope(each.namespace, scope) === undefined),
    (error: unknown) => unlessForbidden(error),
  );
  const listed = sum.items.reduce((total, { count }) => total + count, 0);
  const notes = [
    !gaps &&
      `it cannot tell when confighash was observing, since the Lease in ${scope.own} cannot be read`,
    !care && 'it cannot tell which workloads need care, since they may not be listed',
    listed < sum.needless + sum.missed &&
      'the counts are whole, but an entry in the log names at most 50 workloads',
    periodMs > (published?.changesRetention ?? Infinity) &&
      'the log does not reach back that far, since --changes-retention is shorter',
    fullNamespaces(all),
  ].filter((each) => typeof each === 'string');
  const period = { since: formatTime(since * 1000), until: formatTime(now * 1000) };
  return { ...period, ...sum, care: care ?? [], notObserved: gaps, notes };
}

export type ObserverReport = Awaited<ReturnType<typeof readReport>>;

/** An observer that still renews its Lease counts as running until now. */
function gapsOf(
  lease: Lease,
  settings: PublishedSettings | undefined,
  [since, now]: [number, number],
) {
  const covered = parseCoverage(lease.metadata?.annotations?.[OBSERVED]);
  const { holderIdentity, leaseDurationSeconds = 0 } = lease.spec ?? {};
  const last = covered.at(-1);
  if (last && settings?.observe && holderIdentity && now - last[1] <= leaseDurationSeconds)
    last[1] = now;
  return gapsIn(covered, [since, now]).map(([from, to]) => ({
    from: formatTime(from * 1000),
    to: formatTime(to * 1000),
    seconds: to - from,
  }));
}

function fullNamespaces(all: ConfigChange[]): string | undefined {
  const full = [...groupBy(all, ({ metadata }) => metadata.namespace)].flatMap(([name, entries]) =>
    entries.length >= MAX_PER_NAMESPACE ? name : [],
  );
  return full.length > 0
    ? `the log of ${listSome(full)} is full, so older changes may be left out`
    : undefined;
}

const ADVICE: Record<Care['reason'], string> = {
  sidecar: `a sidecar reloads it too; if it needs no restart, list it in ${RELOAD_SOURCES}`,
  flapping: `it changes too often to roll each time; list it in ${IGNORE_SOURCES}, or set ${MIN_INTERVAL}`,
  'own-write': `the workload seems to write it itself; list it in ${IGNORE_SOURCES}`,
};

/** `flapping` has sources as `shop secret/db`. */
async function readCare(
  client: KubeClient,
  scope: string | undefined,
  settings: PublishedSettings | undefined,
  flapping: Set<string>,
): Promise<Care[]> {
  const catalog = new Catalog(client, settings ?? DEFAULT_SETTINGS);
  await catalog.discover();
  async function careFor(update: WorkloadUpdate): Promise<Care[]> {
    const { incoming, selection } = update;
    const { namespace } = incoming;
    const watched = update.needsNoSources
      ? []
      : selection.candidates({}).filter((id) => !update.reloads(id));
    const found: Record<Care['reason'], SourceId[]> = {
      sidecar: reloadedBySidecar(update, watched),
      flapping: watched.filter((id) => flapping.has(`${namespace} ${id}`)),
      'own-write': (await writtenByItself(client, update, watched).catch(unlessForbidden)) ?? [],
    };
    return (Object.keys(found) as Care['reason'][])
      .filter((reason) => found[reason].length > 0)
      .map((reason) => ({
        namespace,
        workload: nameOf(incoming),
        reason,
        sources: found[reason],
        advice: ADVICE[reason],
      }));
  }
  return (await pMap(await listWorkloads(client, catalog, scope), careFor, PARALLEL)).flat();
}
