// Reads the log of changes, for `changes`, `report` and `history`.
import { unixTime } from '../base/duration.js';
import { UserError } from '../base/errors.js';
import { findChange, lastTimeOf, newestFirst } from '../changes/identity.js';
import type { ConfigChange } from '../changes/spec.js';
import { nameOf } from '../kinds/names.js';
import { listChanges } from '../kube/changes.js';
import type { KubeClient } from '../kube/client/client.js';
import { hasStatus, unlessStatus } from '../kube/client/errors.js';
import type { HistoryEntry, SourceChange } from '../status/history.js';

/** The entries of one namespace, or of all, from `since` on, in Unix seconds. The oldest is first. */
export async function readChanges(client: KubeClient, namespace: string | undefined, since = 0) {
  const all = await listChanges(client, namespace).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
    throw new UserError(
      "this cluster keeps no log of changes; turn it on with the chart's value changes, or observe",
    );
  });
  return all.filter((each) => lastTimeOf(each) >= since).sort((a, b) => newestFirst(b, a));
}

/** Names the entry for each change that a revision brought or took back, where the log has one. */
export async function withChangeNames(
  client: KubeClient,
  revisions: HistoryEntry[],
): Promise<HistoryEntry[]> {
  const logged = revisions.flatMap(({ sources }) => sources).filter(({ version }) => version);
  const namespaces = [...new Set(logged.map(({ namespace }) => namespace))];
  const lists = await Promise.all(
    namespaces.map((each) => listChanges(client, each).catch(unlessStatus(403, 404))),
  );
  const all = lists.flatMap((each) => each ?? []).sort(newestFirst);
  const named = (source: SourceChange): SourceChange => {
    const { namespace, version, keys, time } = source;
    const isOwn = ({ metadata, spec }: ConfigChange) =>
      metadata.namespace === namespace && spec.source === nameOf(source);
    const at = unixTime(time) || undefined;
    const found = version ? findChange(all.filter(isOwn), { version, keys, at }) : undefined;
    return { ...source, change: found?.metadata.name };
  };
  return revisions.map((each) => ({ ...each, sources: each.sources.map(named) }));
}
