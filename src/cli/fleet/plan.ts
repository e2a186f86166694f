import { randomBytes } from 'node:crypto';
import { HashKey, KEY_BYTES } from '../../stamping/key.js';
import { preview, rekeyed, type Preview } from '../../stamping/preview.js';
import { addressOf, type Source, type SourceId } from '../../stamping/source.js';
import type { Write } from '../../stamping/write.js';
import { UserError } from '../../support/errors.js';
import { mapLimited } from '../../support/limit.js';
import { readManifests } from '../manifests/read.js';
import { formatJson, formatTable } from '../output.js';
import type { PlanOptions } from '../plan.js';
import { Fleet } from './fleet.js';
import { planSources, type Planned } from './planned.js';
import { nameOf } from './target.js';

export async function plan(options: PlanOptions): Promise<void> {
  const manifests = await readManifests(options.filename, options);
  const fleet = await Fleet.open(options);
  // Without the cluster's key, any key tells whether two versions of a source differ.
  const key = fleet.key ?? new HashKey(randomBytes(KEY_BYTES));
  const planned = await planSources(fleet, key, manifests, options);
  if (planned.length === 0) throw new UserError('the input has no ConfigMap or Secret');
  if (planned.length < manifests.length) {
    process.stderr.write('note: only the ConfigMaps and Secrets in the input are considered\n');
  }

  const namespaces = [...new Set(planned.map(({ address }) => address.namespace))].sort();
  const shared = namespaces.some((name) => fleet.settings.sharedNamespaces.includes(name));
  const writes = await mapLimited(shared ? [undefined] : namespaces, 4, (name) =>
    fleet.workloads(name),
  );
  const previews = await mapLimited(writes.flat(), 8, async (write) => {
    const found = await previewOf(fleet, key, write, planned);
    if (!found) return [];
    const { kind, namespace, name } = write.incoming;
    const sources = found.sources.map(({ id, keys }) => ({ ...addressOf(id, namespace), keys }));
    return [{ kind, namespace, name, ...found, sources }];
  });
  const items = previews.flat();
  fleet.close();

  if (options.output === 'json') process.stdout.write(formatJson({ items }));
  else if (items.length === 0) process.stdout.write('No workload would roll.\n');
  else {
    const rows = items.map((item) => [
      item.namespace,
      nameOf(item),
      item.effect,
      item.sources
        .map((each) => nameOf(each) + (each.keys.length > 0 ? ` (${each.keys.join(', ')})` : ''))
        .join(', '),
      item.reason ?? '',
    ]);
    process.stdout.write(
      formatTable([['NAMESPACE', 'WORKLOAD', 'EFFECT', 'CHANGES', 'REASON'], ...rows]),
    );
  }
}

async function previewOf(
  fleet: Fleet,
  key: HashKey,
  write: Write,
  planned: Planned[],
): Promise<Preview | undefined> {
  const { record, incoming } = write;
  const before = new Map<SourceId, Source | null>(record?.missing.map((id) => [id, null]));
  const after = new Map<SourceId, Source>();
  for (const { address, ...versions } of planned) {
    const { kind, namespace, name } = address;
    const id: SourceId =
      namespace === incoming.namespace ? `${kind}/${name}` : `${kind}/${namespace}/${name}`;
    if (!record?.entries.has(id) && !record?.missing.includes(id)) continue;
    before.set(id, versions.before);
    after.set(id, versions.after);
  }
  if (after.size === 0) return undefined;

  const { live, namespaceAnnotations } = await fleet.inspect(write);
  if (!namespaceAnnotations) return undefined;
  // Waves delay a roll without changing whether it comes.
  const facts = { key, namespaceAnnotations, signal: { type: 'go' }, now: Date.now() } as const;
  return live
    ? preview(write, { ...facts, sources: live.facts.sources }, after)
    : preview(rekeyed(write, key, before), { ...facts, sources: before }, after);
}
