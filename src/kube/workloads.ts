import { withValue } from '../base/json.js';
import { ROLL } from '../base/names.js';
import type { WorkloadObject } from '../base/objects.js';
import { workloadRefOf } from '../kinds/workload-ref.js';
import { workloadRow, type WorkloadKind } from '../kinds/table.js';
import type { Workload, WorkloadAddress } from '../kinds/workload.js';
import { fieldManagerFor, type Intent } from '../pacing/intent.js';
import type { RollRequest } from '../pacing/urgency.js';
import type { OwnerReference } from '../pinning/snapshot.js';
import type { Edits } from '../stamping/patch.js';
import { WorkloadUpdate } from '../stamping/update.js';
import { Catalog } from './catalog.js';
import type { KubeClient, PatchOptions } from './client/client.js';
import { hasStatus, unlessStatus } from './client/errors.js';
import { objectPath, pathTo } from './client/paths.js';

/**
 * Every workload in a namespace, or in all, sorted by namespace. A Rollout with a `workloadRef` is
 * listed as its Deployment.
 */
export async function listWorkloads(
  client: KubeClient,
  catalog: Catalog,
  namespace: string | undefined,
  labelSelector?: string,
  /** If given, a kind that may not be listed is left out and told of. */
  onForbidden?: (kind: WorkloadKind) => void,
): Promise<WorkloadUpdate[]> {
  await catalog.loadWorkloadRefs(namespace);
  const listOf = (kind: WorkloadKind) =>
    client
      .collect(
        objectPath(kind, namespace),
        { query: { labelSelector } },
        (object: WorkloadObject) =>
          workloadRefOf(object) === undefined
            ? WorkloadUpdate.unchanged(catalog.describe(kind, object), catalog.settings)
            : undefined,
      )
      .catch((error: unknown) => {
        if (onForbidden && hasStatus(error, 403)) onForbidden(kind);
        // An optional kind may lack its CRD, or the caller the right to list it.
        else if (workloadRow(kind).setting) unlessStatus(403, 404)(error);
        else throw error;
        return [];
      });
  const updates = (await Promise.all(catalog.kinds.map(listOf))).flat();
  return updates.sort((a, b) => a.incoming.namespace.localeCompare(b.incoming.namespace));
}

/** How an owner reference or an Event names a workload. */
export const referenceTo = ({ kind, name, uid }: Workload): OwnerReference => ({
  apiVersion: workloadRow(kind).apiVersion,
  kind: workloadRow(kind).kind,
  name,
  uid,
});

/** Reads and writes workloads, until `signal` aborts. */
export class WorkloadClient {
  constructor(
    private readonly client: KubeClient,
    private readonly catalog: Catalog,
    private readonly signal?: AbortSignal,
  ) {}

  async get(address: WorkloadAddress): Promise<Workload> {
    return this.catalog.describe(address.kind, await this.#get(address));
  }

  /** Sends a patch that changes nothing, so that the webhook stamps and no manager owns the result. */
  async patch(address: WorkloadAddress, intent: Intent, dryRun = false): Promise<Workload> {
    const query = { fieldManager: fieldManagerFor(intent), dryRun: dryRun ? 'All' : undefined };
    return this.catalog.describe(address.kind, await this.#patch(address, {}, { query }));
  }

  /** Asks the webhook to make the owed roll urgent. If it is down, the request comes back on the workload. */
  async askForRoll(address: WorkloadAddress, request: RollRequest, dryRun: boolean) {
    const fieldManager = fieldManagerFor({ type: 'roll' });
    const query = { fieldManager, dryRun: dryRun ? 'All' : undefined };
    const body = { metadata: { annotations: { [ROLL]: JSON.stringify(request) } } };
    const written = await this.#patch(address, body, { query });
    if (!dryRun) await this.#disown(address, fieldManager, written);
    return this.catalog.describe(address.kind, written);
  }

  /** Sets annotations without the webhook, provided that the workload is still at that version. */
  async annotate(workload: Workload, intent: Intent, edits: Edits): Promise<Workload> {
    const { kind, resourceVersion } = workload;
    const record = { metadata: { resourceVersion, annotations: edits.workload } };
    const path = [...workloadRow(kind).templatePath, 'metadata', 'annotations'];
    const body =
      Object.keys(edits.template).length > 0 ? withValue(record, path, edits.template) : record;
    const fieldManager = fieldManagerFor(intent);
    const written = await this.#patch(workload, body, { query: { fieldManager } });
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
    const patch = [
      { op: 'test', path: `${path}/manager`, value: manager },
      { op: 'remove', path },
    ];
    const query = { fieldManager: fieldManagerFor({ type: 'wait' }) };
    await this.#patch(address, patch, { type: 'json', query }).catch(async (error: unknown) => {
      // The entries are sorted by time, so another manager's write can move ours.
      if (!hasStatus(error, 422) || retries === 0) throw error;
      await this.#disown(address, manager, await this.#get(address), retries - 1);
    });
  }

  #get(address: WorkloadAddress) {
    return this.client.request<WorkloadObject>('GET', pathTo(address), { signal: this.signal });
  }

  #patch(address: WorkloadAddress, body: unknown, options: PatchOptions) {
    return this.client.patch<WorkloadObject>(pathTo(address), body, {
      ...options,
      signal: this.signal,
    });
  }
}
