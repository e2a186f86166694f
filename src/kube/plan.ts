import { randomBytes } from 'node:crypto';
import pMap from 'p-map';
import type { SourceObject } from '../base/objects.js';
import { afterApply } from '../drift/applied.js';
import { identityOf } from '../kinds/workload.js';
import { preview, rekeyed, type Preview } from '../reporting/preview.js';
import { HashKey, KEY_BYTES } from '../sources/key.js';
import {
  addressOf,
  digestSource,
  idAt,
  type Source,
  type SourceAddress,
  type SourceId,
} from '../sources/source.js';
import type { Write } from '../stamping/write.js';
import type { Inspector } from './inspector.js';
import { objectPath } from './paths.js';

/** A source as it is, and as it would be. */
interface Planned {
  address: SourceAddress;
  before: Source | null;
  after: Source;
}

/** The workloads that applying these sources would affect. Of two for one object, the later counts. */
export async function previewApply(
  inspector: Inspector,
  declared: { address: SourceAddress; manifest: SourceObject }[],
  fieldManager: string,
) {
  // Without the cluster's key, any key tells whether two versions of a source differ.
  const key = inspector.key ?? new HashKey(randomBytes(KEY_BYTES));
  const planned: Planned[] = [];
  for (const { address, manifest } of declared) {
    const path = objectPath(address.kind, address.namespace, address.name);
    const live = await inspector.client.get<SourceObject>(path);
    const after = digestSource(key, address, afterApply(live, manifest, fieldManager));
    planned.push({ address, before: live ? digestSource(key, address, live) : null, after });
  }
  const namespaces = [...new Set(planned.map(({ address }) => address.namespace))].sort();
  const shared = namespaces.some((name) => inspector.settings.sharedNamespaces.includes(name));
  const scopes = shared ? [undefined] : namespaces;
  const writes = await pMap(scopes, (name) => inspector.workloads(name), { concurrency: 4 });
  const itemOf = async (write: Write) => {
    const found = await previewOf(inspector, key, write, planned);
    if (!found) return [];
    const { namespace } = write.incoming;
    const sources = found.sources.map(({ id, keys }) => ({ ...addressOf(id, namespace), keys }));
    return [{ ...identityOf(write.incoming), ...found, sources }];
  };
  return (await pMap(writes.flat(), itemOf, { concurrency: 8 })).flat();
}

async function previewOf(
  inspector: Inspector,
  key: HashKey,
  write: Write,
  planned: Planned[],
): Promise<Preview | undefined> {
  const { record, incoming } = write;
  const before = new Map<SourceId, Source | null>(record?.missing.map((id) => [id, null]));
  const after = new Map<SourceId, Source>();
  for (const { address, ...versions } of planned) {
    const id = idAt(address, incoming.namespace);
    if (!record?.entries.has(id) && !record?.missing.includes(id)) continue;
    before.set(id, versions.before);
    after.set(id, versions.after);
  }
  if (after.size === 0) return undefined;

  const { live, namespace } = await inspector.inspect(write);
  if (!namespace) return undefined;
  // Waves delay a roll without changing whether it comes.
  const facts = { key, namespace, intent: { type: 'go' }, now: Date.now() } as const;
  return live
    ? preview(
        write,
        {
          ...facts,
          sources: new Map([
            ...live.facts.sources,
            ...[...before].filter(([id]) => after.has(id) && live.facts.sources.has(id)),
          ]),
        },
        after,
      )
    : preview(rekeyed(write, key, before), { ...facts, sources: before }, after);
}
