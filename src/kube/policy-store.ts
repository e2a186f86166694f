// Every replica's copy of the policies. It watches only their metadata, and lists a namespace again
// when one has changed there. So a team with thousands of policies costs no more memory than the
// first hundred take, and no more than a few requests a second.
import pLimit from 'p-limit';
import { messageOf } from '../base/errors.js';
import type { KubeObject } from '../base/objects.js';
import { describeConfigPolicy, MAX_POLICIES, type ConfigPolicy } from '../policy/config-policy.js';
import { ChangeEmitter } from '../support/emitter.js';
import type { Metrics } from '../support/metrics.js';
import { sleep } from '../support/time.js';
import { FreshReads } from './client/fresh-reads.js';
import {
  CLUSTER,
  listPolicyObjects,
  policyKindIn,
  policyPath,
  type PolicyList,
} from './policies.js';
import { reflect, type ReflectorContext } from './reflector.js';

/** Short enough that the webhook can still answer that the roll waits. */
const TIMEOUT_MS = 3000;
const PAUSE_MS = { afterList: 250, afterTrouble: 5000 };

interface Listed extends PolicyList {
  /** The same policies, by `versionOf`. */
  byVersion: Map<string, ConfigPolicy>;
}

const NONE: Listed = { policies: [], byVersion: new Map() };

/** A write to a policy's status leaves this as it is. */
const versionOf = ({ metadata }: KubeObject) =>
  `${metadata?.uid ?? ''} ${metadata?.generation ?? 0}`;

export class PolicyStore {
  readonly #lists = new Map<string, Listed>();
  /** By scope, the watches that have not yet had a whole list: whether they have failed to. */
  readonly #unlisted = new Map<string | undefined, boolean>();
  /** The scopes that had policies at the start, until those are in. */
  readonly #unloaded = new Set<string>();
  /** The scopes that are being listed, each with whether it has changed again since that began. */
  readonly #loading = new Map<string, boolean>();
  readonly #limit = pLimit(4);
  readonly #reads = new FreshReads<Listed>();
  readonly #changes = new ChangeEmitter<[scope: string]>();
  /** Calls a listener when the policies of a scope may have changed. CLUSTER bears on every namespace. */
  readonly onChange = this.#changes.subscribe;

  /** `watched` has the namespaces to watch, or undefined for all. */
  constructor(
    private readonly context: ReflectorContext & { metrics: Metrics },
    watched: readonly (string | undefined)[],
  ) {
    for (const scope of [CLUSTER, ...watched]) this.#unlisted.set(scope, false);
  }

  /** The scopes that have policies. */
  get scopes(): Iterable<string> {
    return this.#lists.keys();
  }

  known(scope: string): readonly ConfigPolicy[] {
    return (this.#lists.get(scope) ?? NONE).policies;
  }

  /** Undefined until the scope has been listed, or that has failed. */
  cached(scope: string): PolicyList | undefined {
    const watch = scope === CLUSTER || this.#unlisted.has(scope) ? scope : undefined;
    const hasFailed = this.#unlisted.get(watch);
    if (hasFailed === false || this.#unloaded.has(scope)) return undefined;
    const { policies, isUnreadable = hasFailed } = this.#lists.get(scope) ?? NONE;
    return { policies, isUnreadable };
  }

  /** It never throws. After an error, the answer is the last known policies, marked as unreadable. */
  fresh(scope: string): Promise<Listed> {
    const { client, log, metrics } = this.context;
    return this.#reads.read(scope, async () => {
      const known = this.#lists.get(scope) ?? NONE;
      try {
        const objects = await listPolicyObjects(client, scope, { timeoutMs: TIMEOUT_MS });
        const byVersion = new Map(
          objects.map((each) => [
            versionOf(each),
            known.byVersion.get(versionOf(each)) ?? describeConfigPolicy(policyKindIn(scope), each),
          ]),
        );
        return { policies: [...byVersion.values()], byVersion };
      } catch (error) {
        metrics.policyErrors.inc();
        log.warn({ namespace: scope, error: messageOf(error) }, 'cannot list the policies');
        return { ...known, isUnreadable: true };
      }
    });
  }

  follow(signal: AbortSignal): void {
    for (const watch of this.#unlisted.keys()) {
      const scopeOf = ({ metadata }: KubeObject) => metadata?.namespace ?? CLUSTER;
      const isWatched = (scope: string) =>
        watch === undefined ? scope !== CLUSTER : scope === watch;
      const replace = async (items: AsyncIterable<KubeObject>) => {
        const scopes = new Set([...this.#lists.keys()].filter(isWatched));
        for await (const object of items) scopes.add(scopeOf(object));
        for (const scope of scopes) {
          if (this.#unlisted.get(watch) === false) this.#unloaded.add(scope);
          void this.#load(scope, signal);
        }
        if (this.#unlisted.delete(watch)) this.#changes.emit(CLUSTER);
      };
      const failed = () => {
        if (this.#unlisted.get(watch) !== false) return;
        this.#unlisted.set(watch, true);
        this.#changes.emit(CLUSTER);
      };
      const remove = (object: KubeObject) => void this.#load(scopeOf(object), signal);
      const update = (object: KubeObject) => {
        if (!this.#lists.get(scopeOf(object))?.byVersion.has(versionOf(object))) remove(object);
      };
      const target = { path: policyPath(watch), metadataOnly: true, isOptional: true };
      void reflect(this.context, target, { replace, failed, update, remove }, signal);
    }
  }

  async #load(scope: string, signal: AbortSignal): Promise<void> {
    const isLoading = this.#loading.has(scope);
    this.#loading.set(scope, true);
    if (isLoading) return;
    while (this.#loading.get(scope) && !signal.aborted) {
      this.#loading.set(scope, false);
      const list = await this.#limit(() => this.fresh(scope));
      if (list.policies.length > 0 || list.isUnreadable) this.#lists.set(scope, list);
      else this.#lists.delete(scope);
      this.#unloaded.delete(scope);
      this.#changes.emit(scope);
      if (list.isUnreadable) this.#loading.set(scope, true);
      // A full list is the mark of a flood, which is followed at leisure.
      const isSlow = list.isUnreadable === true || list.policies.length >= MAX_POLICIES;
      await sleep(isSlow ? PAUSE_MS.afterTrouble : PAUSE_MS.afterList, signal);
    }
    this.#loading.delete(scope);
  }
}
