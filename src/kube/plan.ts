import { randomBytes } from 'node:crypto';
import pMap from 'p-map';
import { relevantAnnotations, type Warn } from '../base/annotations.js';
import { at, type JsonObject } from '../base/json.js';
import { DUE, RECORD, REFUSED } from '../base/names.js';
import type { KubeObject, SourceObject, Strings } from '../base/objects.js';
import { afterApply, dropsNulls } from '../drift/applied.js';
import { compare } from '../drift/compare.js';
import { declaredSource, declaredSubject, JOB_TEMPLATE } from '../drift/declared-workload.js';
import { asStored } from '../drift/declared.js';
import { fieldPath } from '../drift/differences.js';
import { ANNOTATIONS } from '../drift/manifest-hash.js';
import { nameOf } from '../kinds/names.js';
import { isWorkloadKind, workloadKindOf, workloadRow } from '../kinds/table.js';
import type { Manifest, ManifestObject } from '../manifests/objects.js';
import { planItem, type Consuming, type PlanItem, type Versions } from '../reporting/plan.js';
import { preview, rekeyed, type Preview } from '../reporting/preview.js';
import { HashKey, KEY_BYTES } from '../sources/key.js';
import { sourceKindOf } from '../sources/kinds.js';
import {
  addressKey,
  addressOf,
  digestSource,
  idAt,
  type Source,
  type SourceAddress,
  type SourceId,
} from '../sources/source.js';
import { Write } from '../stamping/write.js';
import { PARALLEL } from './arrivals.js';
import { Inspector } from './inspector.js';
import { unlessForbidden } from './installation.js';
import { LiveObjects } from './live-objects.js';
import type { Orphan } from './orphans.js';
import { objectPath } from './paths.js';
import { listBatch } from './readers.js';

/** What is to be applied and pruned. Each manifest has its namespace, and of two for one object the later counts. */
export interface PlannedChange {
  manifests: (Manifest & { namespace: string; name: string })[];
  orphans: Orphan[];
  fieldManager: string;
  warn: Warn;
}

const idOf = ({ kind, namespace, name }: { kind: string; namespace: string; name: string }) =>
  [kind, namespace, name].join('/');

/** Works out what a change would do to the workloads. It only reads. */
export class Planner {
  /** Without the cluster's key, any key tells whether two versions of a source differ. */
  readonly #key: HashKey;
  /** The sources that the change touches, by their address. */
  readonly #planned = new Map<string, Versions & { address: SourceAddress }>();
  readonly #untouched = new Map<string, Promise<Versions | undefined>>();
  readonly #live: LiveObjects;

  constructor(
    private readonly inspector: Inspector,
    private readonly change: PlannedChange,
  ) {
    this.#key = inspector.key ?? new HashKey(randomBytes(KEY_BYTES));
    this.#live = new LiveObjects(inspector.client, change.manifests, '', false);
  }

  async plan(): Promise<PlanItem[]> {
    const { inspector, change } = this;
    await this.#readChangedSources();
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
      ...[...this.#planned.values()].map(({ address }) => address),
      ...[...declared.values()].map(({ subject }) => subject),
      ...change.orphans,
    ];
    const namespaces = [...new Set(touched.map(({ namespace }) => namespace))]
      .filter(Boolean)
      .sort();
    const isShared = namespaces.some((name) => inspector.settings.sharedNamespaces.includes(name));
    const writes = (
      await pMap(isShared ? [undefined] : namespaces, (name) => inspector.workloads(name), {
        concurrency: 4,
      })
    ).flat();
    const batch = await pMap(
      namespaces,
      async (namespace) =>
        (await listBatch(inspector.client, namespace)).flatMap(
          ({ owner, references }): Consuming[] =>
            // A Job that exists has read its config already.
            isWorkloadKind(owner.kind) ? [{ ...owner, namespace, references, runsJobs: true }] : [],
        ),
      { concurrency: 4 },
    );

    const stored = new Map<string, Write | Consuming>([
      ...writes.map((each) => [idOf(each.incoming), each] as const),
    ]);
    for (const each of batch.flat()) if (!stored.has(idOf(each))) stored.set(idOf(each), each);
    const items = await pMap(
      new Set([...stored.keys(), ...declared.keys()]),
      (id) => this.#itemFor(stored.get(id), declared.get(id), pruned.has(id)),
      PARALLEL,
    );
    return items.flatMap((item) => item ?? []);
  }

  async #readChangedSources(): Promise<void> {
    const { manifests, orphans, fieldManager } = this.change;
    const plan = async (target: Orphan, manifest?: Manifest) => {
      const kind = sourceKindOf(target);
      if (!kind) return [];
      const address = { kind, namespace: target.namespace, name: target.name };
      const live = await this.inspector.client.get<SourceObject>(
        objectPath(kind, address.namespace, address.name),
      );
      const after =
        manifest &&
        afterApply(
          live,
          declaredSource(address, manifest, dropsNulls(live, fieldManager)),
          fieldManager,
        );
      const [old, next] = [live, after].map((each) =>
        each ? digestSource(this.#key, address, each) : null,
      );
      return [{ address, before: old ?? null, after: next ?? null }];
    };
    const applied = await pMap(
      manifests,
      (each) => plan({ ...each.object, ...each }, each),
      PARALLEL,
    );
    for (const each of [
      ...applied,
      ...(await pMap(orphans, (orphan) => plan(orphan), PARALLEL)),
    ].flat())
      this.#planned.set(addressKey(each.address), each);
  }

  async #itemFor(
    found: Write | Consuming | undefined,
    declared: { subject: Consuming; manifest: PlannedChange['manifests'][number] } | undefined,
    isPruned: boolean,
  ) {
    const edit = declared && (await this.#editOf(declared.subject, declared.manifest));
    const write = found instanceof Write ? found : undefined;
    const stored = (found instanceof Write ? found.incoming : found) ?? edit?.stored;
    const paths = edit?.paths ?? [];
    const isNew = declared !== undefined && (paths.length > 0 || !stored);
    const { references = [], namespace = '' } = (isNew ? declared.subject : stored) ?? {};

    const sources = new Map<SourceId, Versions>();
    for (const { id, required } of references) {
      const address = addressOf(id, namespace);
      const versions =
        this.#planned.get(addressKey(address)) ??
        (isNew && required ? await this.#read(address) : undefined);
      if (versions) sources.set(id, versions);
    }
    const preview =
      write && (await this.#preview(edit ? withAnnotations(write, edit.annotations) : write));
    return planItem({
      stored,
      declared: declared?.subject,
      isPruned,
      paths,
      replicas: edit?.replicas,
      preview,
      sources,
    });
  }

  /** The sources that the change touches and, for a new pod template, all that it needs. */
  async #sourcesOf(subject: Consuming | undefined, isNew: boolean) {
    const sources = new Map<SourceId, Versions>();
    for (const { id, required } of subject?.references ?? []) {
      const address = addressOf(id, subject?.namespace ?? '');
      const versions =
        this.#planned.get(addressKey(address)) ??
        (isNew && required ? await this.#read(address) : undefined);
      if (versions) sources.set(id, versions);
    }
    return sources;
  }

  /** How a manifest differs from its live object, by the comparison that `diff` makes. */
  async #editOf({ kind, namespace, name }: Consuming, { object: given }: Manifest) {
    const object = { ...given, metadata: { ...given.metadata, namespace } };
    const { live } = await this.#live.read(object);
    const options = {
      openapi: live ? await this.#live.openapi(object) : {},
      fieldManager: this.change.fieldManager,
    };
    const { paths } = compare(object, live, options);
    const under = (...path: readonly string[]) => path.reduce(fieldPath, '');
    const template = under(
      ...(isWorkloadKind(kind) ? workloadRow(kind).templatePath : JOB_TEMPLATE),
    );
    const annotations = relevantAnnotations(
      (live as KubeObject | undefined)?.metadata?.annotations,
    );
    const removed = Object.keys(annotations).filter((key) =>
      paths.includes(under(...ANNOTATIONS, key)),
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
      // A Deployment that a Rollout runs has no pods of its own.
      replicas: typeof replicas === 'number' && replicas > 0 ? replicas : undefined,
    };
  }

  /** A source that the change leaves alone. Undefined if it may not be read. */
  #read(address: SourceAddress): Promise<Versions | undefined> {
    const read = async () => {
      const live = await this.inspector.client.get<SourceObject>(
        objectPath(address.kind, address.namespace, address.name),
      );
      const source = live ? digestSource(this.#key, address, live) : null;
      return { before: source, after: source };
    };
    const unread = (error: unknown) => {
      unlessForbidden(error);
      this.change.warn(
        `${nameOf(address)} in ${address.namespace} may not be read, so it is taken to have what is needed`,
      );
      return undefined;
    };
    const versions = this.#untouched.get(addressKey(address)) ?? read().catch(unread);
    this.#untouched.set(addressKey(address), versions);
    return versions;
  }

  async #preview(write: Write): Promise<Preview | undefined> {
    const { record, incoming } = write;
    const before = new Map<SourceId, Source | null>(record?.missing.map((id) => [id, null]));
    const after = new Map<SourceId, Source | null>();
    for (const { address, ...versions } of this.#planned.values()) {
      const id = idAt(address, incoming.namespace);
      if (!record?.entries.has(id) && !record?.missing.includes(id)) continue;
      before.set(id, versions.before);
      after.set(id, versions.after);
    }
    if (after.size === 0 || write.selection.leftOut) return undefined;

    const { live, namespace } = await this.inspector.inspect(write);
    if (!namespace) return undefined;
    // Waves delay a roll without changing whether it comes.
    const facts = { key: this.#key, namespace, intent: { type: 'go' }, now: Date.now() } as const;
    if (!live)
      return preview(rekeyed(write, this.#key, before), { ...facts, sources: before }, after);
    const read = [...before].filter(([id]) => after.has(id) && live.facts.sources.has(id));
    return preview(write, { ...facts, sources: new Map([...live.facts.sources, ...read]) }, after);
  }
}

/** A hold or an ignore that comes with the change counts. Null removes an annotation. */
function withAnnotations(
  { incoming, settings }: Write,
  edits: Record<string, string | null>,
): Write {
  const asked = Object.entries(edits).filter(([name]) => ![RECORD, REFUSED, DUE].includes(name));
  const all = Object.entries({ ...incoming.annotations, ...Object.fromEntries(asked) }).flatMap(
    ([name, value]) => (value === null ? [] : [[name, value] as const]),
  );
  return Write.unchanged({ ...incoming, annotations: Object.fromEntries(all) }, settings);
}
