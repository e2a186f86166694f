import { namespacedId, type KubeObject, type WorkloadObject } from '../base/objects.js';
import type { CustomKind, Settings } from '../base/settings.js';
import { describeUnmarked } from '../compat/marks.js';
import {
  describeReferencingRollout,
  withReferencingRollout,
  type ReferencingRollout,
} from '../kinds/workload-ref.js';
import {
  addCustomKind,
  WORKLOAD_REF_KIND,
  ARGO_ROLLOUT,
  kindFor,
  servedKinds,
  type WorkloadKind,
} from '../kinds/table.js';
import { describeWorkload, type Workload, type WorkloadAddress } from '../kinds/workload.js';
import { ChangeEmitter } from '../support/emitter.js';
import { sleep } from '../support/time.js';
import { KubeClient } from './client/client.js';
import { withEviction } from '../policy/eviction.js';
import { findResource } from './client/discovery.js';
import { unlessStatus } from './client/errors.js';
import { objectPath } from './client/paths.js';
import { watchScopes } from './namespaces.js';
import { reflect, type ReflectorContext } from './reflector.js';

/**
 * The kinds of workload that are turned on, and the Argo Rollouts that run a Deployment through a
 * `workloadRef`. It turns a raw object into a Workload with both in mind.
 */
export class Catalog {
  /** Resolves once `follow` has listed the Rollouts, or has failed to. */
  ready: Promise<unknown> = Promise.resolve();
  /** By the namespace and name of the Deployment, and of the Rollout itself. */
  readonly #byTarget = new Map<string, ReferencingRollout>();
  readonly #byName = new Map<string, ReferencingRollout>();
  readonly #changes = new ChangeEmitter<
    [target: WorkloadAddress, rollout: ReferencingRollout | undefined]
  >();
  readonly onWorkloadRef = this.#changes.subscribe;
  #discovering: Promise<unknown> | undefined;

  constructor(
    private readonly client: KubeClient,
    readonly settings: Settings,
  ) {}

  get kinds(): WorkloadKind[] {
    return servedKinds(this.settings);
  }

  describe(kind: WorkloadKind, object: WorkloadObject, namespace?: string): Workload {
    const describe = this.settings.observe ? describeUnmarked : describeWorkload;
    const workload = withEviction(describe(kind, object, namespace), this.settings);
    if (this.settings.policies) workload.labels = object.metadata?.labels;
    return kind === WORKLOAD_REF_KIND && this.#byTarget.size > 0
      ? withReferencingRollout(workload, this.#byTarget.get(namespacedId(workload)))
      : workload;
  }

  /** Looks up the kind and short names of each custom resource. A failed lookup is left for the next call. */
  async discover(): Promise<void> {
    const learn = async (custom: CustomKind) => {
      const found = await findResource(this.client, custom);
      if (found) addCustomKind(custom, found.kind, found.shortNames ?? []);
    };
    const unknown = this.settings.workloadKinds.filter((each) => !kindFor(each));
    await (this.#discovering ??= Promise.allSettled(unknown.map(learn)).finally(
      () => (this.#discovering = undefined),
    ));
  }

  /**
   * Looks for a custom kind every `pauseMs`, until it is known or `signal` aborts. One lookup is not
   * enough: it may have begun before the CRD was made, and discovery lags behind a new CRD.
   */
  async awaitKind(custom: CustomKind, pauseMs: number, signal: AbortSignal): Promise<void> {
    while (!kindFor(custom) && !signal.aborted) {
      await this.discover();
      if (!kindFor(custom)) await sleep(pauseMs, signal);
    }
  }

  /** Reads once which Deployments are run by a Rollout, for a command. */
  async loadWorkloadRefs(namespace: string | undefined): Promise<void> {
    if (!this.settings.argoRollouts) return;
    await this.client
      .collect(objectPath(ARGO_ROLLOUT, namespace), {}, (object: WorkloadObject) =>
        this.#update(object),
      )
      .catch(unlessStatus(403, 404));
  }

  /** Watches the Rollouts until `signal` aborts. `only` is `--namespaces`. */
  follow(context: ReflectorContext, only: readonly string[], signal: AbortSignal): void {
    if (!this.settings.argoRollouts) return;
    const followIn = (scope: string | undefined) =>
      new Promise<void>((resolve) => {
        const replace = async (items: AsyncIterable<WorkloadObject>) => {
          const gone = new Set(
            [...this.#byName.keys()].filter(
              (id) => scope === undefined || id.startsWith(`${scope}/`),
            ),
          );
          for await (const object of items) gone.delete(this.#update(object));
          for (const id of gone) this.#set(id, undefined);
          resolve();
        };
        const remove = ({ metadata = {} }: KubeObject) =>
          this.#set(namespacedId(metadata), undefined);
        const handler = {
          replace,
          remove,
          update: (object: WorkloadObject) => void this.#update(object),
          failed: resolve,
        };
        void reflect(
          context,
          { path: objectPath(ARGO_ROLLOUT, scope), isOptional: true },
          handler,
          signal,
        ).then(resolve);
      });
    this.ready = Promise.all(watchScopes(only).map(followIn));
  }

  #update(object: WorkloadObject): string {
    const id = namespacedId(object.metadata ?? {});
    this.#set(id, describeReferencingRollout(object));
    return id;
  }

  #set(id: string, rollout: ReferencingRollout | undefined): void {
    const old = this.#byName.get(id);
    if (rollout) this.#byName.set(id, rollout);
    else this.#byName.delete(id);
    if (old && old.target !== rollout?.target) this.#setTarget(old, undefined);
    if (rollout) this.#setTarget(rollout, rollout);
  }

  #setTarget(
    { namespace, target: name }: ReferencingRollout,
    rollout: ReferencingRollout | undefined,
  ): void {
    if (rollout) this.#byTarget.set(namespacedId({ namespace, name }), rollout);
    else this.#byTarget.delete(namespacedId({ namespace, name }));
    this.#changes.emit({ kind: WORKLOAD_REF_KIND, namespace, name }, rollout);
  }
}
