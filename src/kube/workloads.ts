import { withValue } from '../base/json.js';
import type { WorkloadObject } from '../base/objects.js';
import { workloadRefOf } from '../kinds/workload-ref.js';
import { workloadRow, type WorkloadKind } from '../kinds/table.js';
import type { Workload, WorkloadAddress } from '../kinds/workload.js';
import { fieldManagerFor, type Intent } from '../pacing/intent.js';
import type { Edits } from '../stamping/patch.js';
import { WorkloadUpdate } from '../stamping/update.js';
import { Catalog } from './catalog.js';
import type { KubeClient, RequestOptions } from './client/client.js';
import { hasStatus } from './client/errors.js';
import { objectPath } from './client/paths.js';

const MERGE_PATCH = 'application/merge-patch+json';

/** Every workload in a namespace, or in all, sorted by namespace. A Rollout that runs a Deployment goes by that. */
export async function listWorkloads(
  client: KubeClient,
  catalog: Catalog,
  namespace: string | undefined,
  labelSelector?: string,
): Promise<WorkloadUpdate[]> {
  await catalog.loadWorkloadRefs(namespace);
  const listOf = (kind: WorkloadKind) =>
    client
      .collect(
        objectPath(kind, namespace),
        { query: { labelSelector } },
        (object: WorkloadObject) =>
          workloadRefOf(object) === undefined
            ? [WorkloadUpdate.unchanged(catalog.describe(kind, object), catalog.settings)]
            : [],
      )
      .catch((error: unknown) => {
        if (!workloadRow(kind).setting || !(hasStatus(error, 403) || hasStatus(error, 404)))
          throw error;
        return [];
      });
  const updates = (await Promise.all(catalog.kinds.map(listOf))).flat(2);
  return updates.sort((a, b) => a.incoming.namespace.localeCompare(b.incoming.namespace));
}

/** Reads and writes workloads, until `signal` aborts. */
export class WorkloadClient {
  constructor(
    private readonly client: KubeClient,
    private readonly catalog: Catalog,
    private readonly signal?: AbortSignal,
  ) {}

  async get(address: WorkloadAddress): Promise<Workload> {
    return this.catalog.describe(address.kind, await this.#request('GET', address));
  }

  /** Sends a patch that changes nothing, so that the webhook stamps and no manager owns the result. */
  async patch(address: WorkloadAddress, intent: Intent, dryRun = false): Promise<Workload> {
    const query = { fieldManager: fieldManagerFor(intent), dryRun: dryRun ? 'All' : undefined };
    return this.catalog.describe(
      address.kind,
      await this.#request('PATCH', address, { query, contentType: MERGE_PATCH, body: {} }),
    );
  }

  /** Sets annotations without the webhook, provided that the workload is still at that version. */
  async annotate(workload: Workload, intent: Intent, edits: Edits): Promise<Workload> {
    const { kind, resourceVersion } = workload;
    const record = { metadata: { resourceVersion, annotations: edits.workload } };
    const path = [...workloadRow(kind).templatePath, 'metadata', 'annotations'];
    const body =
      Object.keys(edits.template).length > 0 ? withValue(record, path, edits.template) : record;
    const fieldManager = fieldManagerFor(intent);
    const written = await this.#request('PATCH', workload, {
      query: { fieldManager },
      contentType: MERGE_PATCH,
      body,
    });
    await this.#disown(workload, fieldManager, written);
    return this.catalog.describe(kind, written);
  }

  /** Fields that confighash owned would conflict with a server-side apply of an exported manifest. */
  async #disown(
    address: WorkloadAddress,
    manager: string,
    object: WorkloadObject,
    retries = 4,
  ): Promise<void> {
    const index =
      object.metadata?.managedFields?.findIndex((each) => each.manager === manager) ?? -1;
    if (index < 0) return;
    const path = `/metadata/managedFields/${index}`;
    await this.#request('PATCH', address, {
      query: { fieldManager: fieldManagerFor({ type: 'wait' }) },
      contentType: 'application/json-patch+json',
      body: [
        { op: 'test', path: `${path}/manager`, value: manager },
        { op: 'remove', path },
      ],
    }).catch(async (error: unknown) => {
      // The entries are sorted by time, so another manager's write can move ours.
      if (!hasStatus(error, 422)) throw error;
      if (retries > 0)
        await this.#disown(address, manager, await this.#request('GET', address), retries - 1);
    });
  }

  #request(method: string, { kind, namespace, name }: WorkloadAddress, options?: RequestOptions) {
    const path = objectPath(kind, namespace, name);
    return this.client.request<WorkloadObject>(method, path, { ...options, signal: this.signal });
  }
}
