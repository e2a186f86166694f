import pMap from 'p-map';
import { relevantAnnotations } from '../../base/annotations.js';
import { UserError } from '../../base/errors.js';
import { at, type JsonObject } from '../../base/json.js';
import { DUE, RECORD, REFUSED } from '../../base/names.js';
import type { KubeObject, Strings } from '../../base/objects.js';
import { DEFAULT_SETTINGS } from '../../base/settings.js';
import { compare, pathOf } from '../../drift/compare.js';
import { declaredSubject, JOB_TEMPLATE, type Consumer } from '../../drift/declared-workload.js';
import { asStored } from '../../drift/declared.js';
import { ANNOTATIONS } from '../../drift/manifest-hash.js';
import { nameOf } from '../../kinds/names.js';
import {
  isWorkloadKind,
  servedKinds,
  workloadKindOf,
  workloadRow,
  type WorkloadKind,
} from '../../kinds/table.js';
import { makerOf } from '../../makers/table.js';
import type { ManifestObject } from '../../manifests/objects.js';
import { planItem, type KeptOut, type PlanItem } from './item.js';
import { CLUSTER } from '../../kube/policies.js';
import { unlessForbidden } from '../../kube/client/errors.js';
import { policyKindOf } from '../../policy/spec.js';
import { sourceKindOf } from '../../sources/kinds.js';
import { WorkloadUpdate } from '../../stamping/update.js';
import { PARALLEL, PARALLEL_LISTS } from '../concurrency.js';
import { Inspector } from '../inspector.js';
import { LiveObjects } from '../live-objects.js';
import { comparable, type PlannedChange, type PlannedManifest } from './change.js';
import { readMakerChanges } from './makers.js';
import { PlannedPolicies } from './policies.js';
import { PlannedSources } from './sources.js';
import { describeUnread, type Reader } from './unread.js';
import { listBatch } from '../batch.js';

const idOf = ({ kind, namespace, name }: { kind: string; namespace: string; name: string }) =>
  [kind, namespace, name].join('/');

/** Whether applying an object can affect a pod: it is a source, the maker of one, a workload, a Job or a policy. */
export const isPlanned = (object: ManifestObject) =>
  Boolean(
    object.metadata.name &&
    (sourceKindOf(object) ??
      makerOf(object) ??
      policyKindOf(object) ??
      workloadKindOf(object) ??
      (object.kind === 'Job' && object.apiVersion === 'batch/v1')),
  );

/** Works out what a change would do to the workloads. It only reads. */
export class Planner {
  readonly #sources: PlannedSources;
  readonly #policies: PlannedPolicies;
  readonly #live: LiveObjects;
  readonly #readers: Reader[] = [];

  constructor(
    private readonly inspector: Inspector,
    private readonly change: PlannedChange,
  ) {
    this.#policies = new PlannedPolicies(inspector, change);
    this.#sources = new PlannedSources(inspector, change, this.#policies);
    this.#live = new LiveObjects(inspector.client, change.manifests, '', false);
  }

  async plan(): Promise<PlanItem[]> {
    const { inspector, change } = this;
    await this.#sources.readChanged(await readMakerChanges(inspector.client, this.#live, change));
    const declared = new Map(
      change.manifests.flatMap((manifest) => {
        const subject = declaredSubject(manifest);
        return subject ? [[idOf(subject), { subject, manifest }] as const] : [];
      }),
    );
    const pruned = new Set(
      change.orphans.map((each) => idOf({ ...each, kind: workloadKindOf(each) ?? each.kind })),
    );

    const touched = [
      ...this.#sources.changed,
      ...[...declared.values()].map(({ subject }) => subject),
      ...change.orphans,
    ];
    const { scopes } = this.#policies;
    const namespaces = [...new Set([...touched.map(({ namespace }) => namespace), ...scopes])]
      .filter(Boolean)
      .sort();
    const isShared = namespaces.some((name) => inspector.settings.sharedNamespaces.includes(name));
    const updates = await this.#workloadsIn(namespaces, isShared || scopes.includes(CLUSTER));
    const batch = await pMap(
      namespaces,
      async (namespace) =>
        (await listBatch(inspector.client, namespace)).flatMap(
          ({ owner, references }): Consumer[] =>
            // A Job that exists has read its config already.
            isWorkloadKind(owner.kind) ? [{ ...owner, namespace, references, runsJobs: true }] : [],
        ),
      PARALLEL_LISTS,
    );

    const stored = new Map<string, WorkloadUpdate | Consumer>(
      updates.map((each) => [idOf(each.incoming), each]),
    );
    for (const each of batch.flat()) if (!stored.has(idOf(each))) stored.set(idOf(each), each);
    const items = await pMap(
      new Set([...stored.keys(), ...declared.keys()]),
      (id) => this.#itemFor(stored.get(id), declared.get(id), pruned.has(id)),
      PARALLEL,
    );
    for (const added of this.#sources.added)
      for (const text of describeUnread(added, this.#readers)) change.note(text);
    return items.flatMap((item) => item ?? []);
  }

  /** The workloads of these namespaces, and of all others if the change bears on those too. */
  async #workloadsIn(namespaces: string[], isClusterWide: boolean): Promise<WorkloadUpdate[]> {
    const { inspector, change } = this;
    const all = isClusterWide
      ? await inspector.workloads(undefined).catch(unlessForbidden)
      : undefined;
    if (all) return all;
    if (isClusterWide)
      change.leaveOut('the workloads of other namespaces, which may not be listed');
    const listIn = async (namespace: string) => {
      const forbidden: WorkloadKind[] = [];
      const updates = await inspector.workloads(namespace, undefined, (kind) =>
        forbidden.push(kind),
      );
      // While the settings are a guess, so is an optional kind.
      const kinds = forbidden.filter(
        (kind) => inspector.knownSettings ?? !workloadRow(kind).setting,
      );
      if (servedKinds(DEFAULT_SETTINGS).every((kind) => kinds.includes(kind)))
        throw new UserError(`no kind of workload may be listed in ${namespace}`);
      for (const kind of kinds.sort())
        change.leaveOut(
          `the ${workloadRow(kind).resource} in ${namespace}, which may not be listed`,
        );
      return updates;
    };
    return (await pMap(namespaces, listIn, PARALLEL_LISTS)).flat();
  }

  async #itemFor(
    found: WorkloadUpdate | Consumer | undefined,
    declared: { subject: Consumer; manifest: PlannedManifest } | undefined,
    isPruned: boolean,
  ): Promise<PlanItem | undefined> {
    const edit = declared && (await this.#readableEditOf(declared.subject, declared.manifest));
    const update = found instanceof WorkloadUpdate ? found : undefined;
    const stored = (found instanceof WorkloadUpdate ? found.incoming : found) ?? edit?.stored;
    const paths = edit?.paths ?? [];
    const isNew = edit !== undefined && (paths.length > 0 || !stored);
    const subject = isNew ? edit.subject : stored;
    if (subject && !isPruned) this.#readers.push({ ...subject, record: update?.record });
    const sources = await this.#sources.of(subject, isNew);
    const preview =
      update && (await this.#sources.preview(edit ? withMetadata(update, edit) : update));
    return planItem({
      stored,
      declared: edit?.subject,
      isPruned,
      paths,
      replicas: edit?.replicas,
      preview,
      keptOut: update && isNew ? await this.#keptOut(update) : [],
      sources,
    });
  }

  async #keptOut(update: WorkloadUpdate): Promise<KeptOut[]> {
    const { state, owed, refused, halted } = await this.inspector.status(update);
    return owed.flatMap((id): KeptOut[] => {
      if (refused?.includes(id)) return [{ id, state: 'refused' }];
      return state === 'waiting' ? [{ id, state: halted ? 'halted' : 'deferred' }] : [];
    });
  }

  /** Undefined if the live object may not be read. The plan then takes it to stay as it is. */
  async #readableEditOf(subject: Consumer, manifest: PlannedManifest) {
    const edit = await this.#editOf(subject, manifest).catch(unlessForbidden);
    if (!edit)
      this.change.leaveOut(
        `any change to ${nameOf(subject)} in ${subject.namespace}, which may not be read`,
      );
    return edit && { ...edit, subject };
  }

  /** How a manifest differs from its live object, by the comparison that `diff` makes. */
  async #editOf({ kind, namespace, name }: Consumer, manifest: PlannedManifest) {
    const { object: given } = manifest;
    const { live } = await this.#live.read({
      ...given,
      metadata: { ...given.metadata, namespace },
    });
    const object = comparable(manifest, live, this.change.note);
    const openapi = live ? await this.#live.openapi(object) : {};
    const { paths } = compare(object, live, { openapi, fieldManager: this.change.fieldManager });

    const template = pathOf(
      ...(isWorkloadKind(kind) ? workloadRow(kind).templatePath : JOB_TEMPLATE),
    );
    const annotations = relevantAnnotations(
      (live as KubeObject | undefined)?.metadata?.annotations,
    );
    const removed = Object.keys(annotations).filter((key) =>
      paths.includes(pathOf(...ANNOTATIONS, key)),
    );
    const labels = Object.entries((live as KubeObject | undefined)?.metadata?.labels ?? {}).filter(
      ([key]) => !paths.includes(pathOf('metadata', 'labels', key)),
    );
    const replicas = at(object, 'spec', 'replicas');
    return {
      stored:
        live &&
        declaredSubject({
          object: {
            ...live,
            ...{ apiVersion: object.apiVersion, kind: object.kind },
          } as ManifestObject,
          origin: '',
          namespace,
          name,
        }),
      paths: paths.filter((path) => path === template || path.startsWith(`${template}.`)),
      annotations: {
        ...Object.fromEntries(removed.map((key) => [key, null])),
        ...(asStored((at(object, ...ANNOTATIONS) as JsonObject | undefined) ?? {}) as Strings),
      },
      labels: {
        ...Object.fromEntries(labels),
        ...(at(object, 'metadata', 'labels') as Strings | undefined),
      },
      // A Deployment that a Rollout runs has no pods of its own.
      replicas: typeof replicas === 'number' && replicas > 0 ? replicas : undefined,
    };
  }
}

/** The workload with its manifest's labels and annotations, so that a new hold counts. Null removes one. */
function withMetadata(
  { incoming, settings }: WorkloadUpdate,
  { annotations: edits, labels }: { annotations: Record<string, string | null>; labels: Strings },
): WorkloadUpdate {
  const asked = Object.entries(edits).filter(([name]) => ![RECORD, REFUSED, DUE].includes(name));
  const all = Object.entries({ ...incoming.annotations, ...Object.fromEntries(asked) }).flatMap(
    ([name, value]) => (value === null ? [] : [[name, value] as const]),
  );
  return WorkloadUpdate.unchanged(
    { ...incoming, labels, annotations: Object.fromEntries(all) },
    settings,
  );
}
