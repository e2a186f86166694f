import type { WorkloadObject } from '../base/objects.js';
import type { WorkloadAddress } from '../kinds/workload.js';
import { FIELD_MANAGER, signalToFieldManager, type Signal } from '../pacing/intent.js';
import { hasStatus, type KubeClient } from './client.js';
import { objectPath } from './paths.js';

type Annotations = Record<string, string | null>;
type Managed = WorkloadObject & { metadata?: { managedFields?: { manager?: string }[] } };

const MERGE_PATCH = 'application/merge-patch+json';
const pathOf = ({ kind, namespace, name }: WorkloadAddress) => objectPath(kind, namespace, name);

export function readWorkload(client: KubeClient, address: WorkloadAddress, abort?: AbortSignal) {
  return client.request<WorkloadObject>('GET', pathOf(address), { signal: abort });
}

/** Sends a patch that changes nothing, so that the webhook stamps and no manager owns the result. */
export function sendEmptyPatch(
  client: KubeClient,
  address: WorkloadAddress,
  signal: Signal,
  { dryRun = false, abort }: { dryRun?: boolean; abort?: AbortSignal } = {},
) {
  return client.request<WorkloadObject>('PATCH', pathOf(address), {
    query: { fieldManager: signalToFieldManager(signal), dryRun: dryRun ? 'All' : undefined },
    contentType: MERGE_PATCH,
    body: {},
    signal: abort,
  });
}

/** Sets annotations without the webhook, provided that the workload is still at that version. */
export async function annotateDirectly(
  client: KubeClient,
  address: WorkloadAddress,
  resourceVersion: string | undefined,
  edits: { template: Annotations; workload: Annotations },
  abort: AbortSignal,
): Promise<WorkloadObject> {
  const rolls = Object.keys(edits.template).length > 0;
  const written = await client.request<Managed>('PATCH', pathOf(address), {
    query: { fieldManager: FIELD_MANAGER },
    contentType: MERGE_PATCH,
    body: {
      metadata: { resourceVersion, annotations: edits.workload },
      ...(rolls && { spec: { template: { metadata: { annotations: edits.template } } } }),
    },
    signal: abort,
  });
  await disown(client, address, written, abort);
  return written;
}

/** Fields that confighash owned would conflict with a server-side apply of an exported manifest. */
async function disown(
  client: KubeClient,
  address: WorkloadAddress,
  first: Managed,
  abort: AbortSignal,
) {
  let object = first;
  for (let attempt = 0; attempt < 5; attempt++) {
    const managers = object.metadata?.managedFields ?? [];
    const index = managers.findIndex(({ manager }) => manager === FIELD_MANAGER);
    if (index < 0) return;
    const path = `/metadata/managedFields/${index}`;
    const body = [
      { op: 'test', path: `${path}/manager`, value: FIELD_MANAGER },
      { op: 'remove', path },
    ];
    const query = { fieldManager: signalToFieldManager({ type: 'wait' }) };
    try {
      const contentType = 'application/json-patch+json';
      await client.request('PATCH', pathOf(address), { query, contentType, body, signal: abort });
      return;
    } catch (error) {
      // The entries are sorted by time, so another manager's write can move ours.
      if (!hasStatus(error, 422)) throw error;
      object = await readWorkload(client, address, abort);
    }
  }
}
