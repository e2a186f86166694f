import type { KubeClient } from '../../kube/client.js';
import { findInstallation, unlessForbidden } from '../../kube/installation.js';
import { KEY_SECRET, readKey } from '../../kube/key.js';
import { enabledAnnotations, outOfReach, type Reach } from '../../kube/namespaces.js';
import { namespacePath, workloadPath } from '../../kube/paths.js';
import { SourceReader } from '../../kube/sources.js';
import type { HashKey } from '../../stamping/key.js';
import { ENABLED } from '../../stamping/names.js';
import {
  WORKLOAD_KINDS,
  type KubeObject,
  type Strings,
  type WorkloadObject,
} from '../../stamping/objects.js';
import { decide, type Decision, type Facts } from '../../stamping/rule.js';
import { DEFAULT_SETTINGS, type Settings } from '../../stamping/settings.js';
import { recordedStanding, standingOf, type Standing } from '../../stamping/state.js';
import { describeWorkload } from '../../stamping/workload.js';
import { TooManySources, Write } from '../../stamping/write.js';
import { connect } from '../connect.js';
import type { FleetOptions } from './options.js';

export interface Inspection {
  write: Write;
  standing: Standing;
  /** Undefined if its namespace is not enabled. */
  namespaceAnnotations: Strings | undefined;
  /** Undefined if the key or a source can't be read, so that the record alone speaks. */
  live?: { facts: Facts; decision: Decision };
}

/** A cluster's workloads as confighash sees them, worked out from a kubeconfig by the same rule. */
export class Fleet {
  readonly reader: SourceReader;
  readonly #namespaces = new Map<string, Promise<Strings | undefined>>();
  #unverified = false;

  private constructor(
    readonly client: KubeClient,
    /** From `-n` or the context. */
    readonly namespace: string,
    readonly settings: Settings,
    readonly key: HashKey | undefined,
    private readonly reach: Reach,
  ) {
    this.reader = new SourceReader(client);
  }

  static async open(options: FleetOptions): Promise<Fleet> {
    const { client, namespace } = connect(options);
    const { namespace: own, published } = await findInstallation(
      client,
      options.confighashNamespace,
    );
    const name = published?.keySecret ?? KEY_SECRET;
    // Without the server's settings, a comparison could differ from the server's own.
    const key =
      published && (await readKey(client, { namespace: own, name }).catch(unlessForbidden));
    const reach = { own, only: published?.namespaces ?? [] };
    return new Fleet(client, namespace, published ?? DEFAULT_SETTINGS, key, reach);
  }

  /** Every workload in a namespace, or in all, sorted. */
  async workloads(namespace: string | undefined): Promise<Write[]> {
    const writes: Write[] = [];
    for (const kind of WORKLOAD_KINDS) {
      for await (const { items } of this.client.pages<WorkloadObject>(
        workloadPath(kind, namespace),
      )) {
        for (const object of items) {
          const workload = { ...describeWorkload(kind, object), template: undefined };
          writes.push(Write.unchanged(workload, this.settings));
        }
      }
    }
    return writes.sort((a, b) => a.incoming.namespace.localeCompare(b.incoming.namespace));
  }

  async inspect(write: Write): Promise<Inspection> {
    const { namespace } = write.incoming;
    const outside = outOfReach(namespace, this.reach);
    const namespaceAnnotations = outside ? undefined : await this.#annotationsOf(namespace);
    const found = { write, namespaceAnnotations };
    if (!namespaceAnnotations) {
      const reason = outside ?? `its namespace is not labelled ${ENABLED}=true`;
      return { ...found, standing: { state: 'left-out', reason } };
    }
    const { key } = this;
    const sources = key && (await this.reader.readFor(write, key).catch(unlessUnreadable));
    if (!key || !sources) {
      this.#unverified = true;
      return { ...found, standing: recordedStanding(write) };
    }
    const facts: Facts = {
      key,
      sources,
      namespaceAnnotations,
      signal: { type: 'wait' },
      now: Date.now(),
    };
    const decision = decide(write, facts);
    return { ...found, standing: standingOf(write, decision, key.id), live: { facts, decision } };
  }

  /** Says so if any answer could not be checked against the config itself. */
  close(): void {
    this.client.close();
    if (!this.#unverified) return;
    process.stderr.write(
      `note: going by the workloads' records, since confighash's Lease and key in ${this.reach.own}, or a source, cannot be read\n`,
    );
  }

  #annotationsOf(name: string): Promise<Strings | undefined> {
    const read = () =>
      this.client.get<KubeObject>(namespacePath(name), { metadataOnly: true }).then(
        enabledAnnotations,
        // Who may not read the namespace still learns what the records say.
        (error: unknown) => {
          unlessForbidden(error);
          return {};
        },
      );
    const annotations = this.#namespaces.get(name) ?? read();
    this.#namespaces.set(name, annotations);
    return annotations;
  }
}

function unlessUnreadable(error: unknown): undefined {
  if (!(error instanceof TooManySources)) unlessForbidden(error);
}
