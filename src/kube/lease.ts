import { setMaxListeners } from 'node:events';
import type { V1LeaseSpec } from '@kubernetes/client-node';
import { messageOf } from '../base/errors.js';
import type { KubeObject, Strings } from '../base/objects.js';
import type { Logger } from '../support/log.js';
import { jitter, sleep } from '../support/time.js';
import type { KubeClient } from './client/client.js';
import { hasStatus } from './client/errors.js';
import { resourcePath } from './client/paths.js';

export const LEASE_NAME = 'confighash';

export interface Lease extends KubeObject {
  spec?: Omit<V1LeaseSpec, 'acquireTime' | 'renewTime'> & {
    acquireTime?: string;
    renewTime?: string;
  };
}

export const leasePath = (namespace: string | undefined, name?: string) =>
  resourcePath('coordination.k8s.io/v1', 'leases', namespace, name);

export interface ElectionOptions {
  client: KubeClient;
  log: Logger;
  namespace: string;
  identity: string;
  durationMs: number;
  /** The annotations that the leader puts on the Lease, given those that it has. */
  annotations: (old: Strings) => Strings;
}

/** `since` is the resourceVersion of the Lease as the last leader left it. */
type Lead = (term: AbortSignal, since: string | undefined) => Promise<void>;

/**
 * Leader election on a Lease, with client-go's timing: a leader that can't renew for two thirds of
 * the duration steps down, before another may take over. There is no fencing, so whatever the
 * leader does must be safe to do twice.
 */
export class LeaderElector {
  /** The Lease as last seen, and when it last changed by this machine's clock. */
  #seen: { lease: Lease; at: number } | undefined;
  /** The resourceVersion that the Lease had before this replica last wrote it. */
  #replacedVersion: string | undefined;
  readonly #retryMs: number;
  readonly #renewMs: number;

  constructor(private readonly options: ElectionOptions) {
    this.#retryMs = (options.durationMs * 2) / 15;
    this.#renewMs = (options.durationMs * 2) / 3;
  }

  /**
   * Calls `lead` each time that this replica becomes the leader. Its `term` signal aborts when
   * leadership is lost. Once `signal` aborts, the Lease is released.
   */
  async run(lead: Lead, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const began = performance.now();
      if ((await this.#tryAcquireOrRenew(this.#renewMs / 2)) === 'held')
        await this.#lead(lead, began, signal);
      else await sleep(jitter(this.#retryMs), signal);
    }
    await this.#release();
  }

  async #lead(lead: Lead, began: number, signal: AbortSignal) {
    const { log, identity } = this.options;
    const term = new AbortController();
    setMaxListeners(0, term.signal);
    const end = () => term.abort();
    const expireFrom = (time: number) => setTimeout(end, time + this.#renewMs - performance.now());
    let expiry = expireFrom(began);
    if (signal.aborted) end();
    signal.addEventListener('abort', end);
    log.info({ identity }, 'became the leader');
    const leading = lead(term.signal, this.#replacedVersion);
    for (;;) {
      await sleep(this.#retryMs, term.signal);
      if (term.signal.aborted) break;
      const attempted = performance.now();
      const result = await this.#tryAcquireOrRenew(this.#renewMs / 2);
      if (result === 'taken') end();
      if (result !== 'held') continue;
      clearTimeout(expiry);
      expiry = expireFrom(attempted);
    }
    clearTimeout(expiry);
    signal.removeEventListener('abort', end);
    await leading;
    log.info({ identity }, 'is no longer the leader');
  }

  async #tryAcquireOrRenew(timeoutMs: number): Promise<'held' | 'taken' | 'unknown'> {
    const { client, log, namespace, identity } = this.options;
    try {
      let lease = this.#seen?.lease;
      if (lease?.spec?.holderIdentity !== identity) {
        lease = await client.get<Lease>(leasePath(namespace, LEASE_NAME), { timeoutMs });
        if (lease && !this.#isAvailable(lease)) return 'taken';
      }
      await this.#write(lease, identity, timeoutMs);
      return 'held';
    } catch (error) {
      if (this.#seen?.lease.spec?.holderIdentity === identity) this.#seen = undefined;
      if (!hasStatus(error, 409)) log.warn({ error: messageOf(error) }, 'cannot update the Lease');
      return 'unknown';
    }
  }

  #isAvailable(lease: Lease): boolean {
    const now = performance.now();
    if (this.#seen?.lease.metadata?.resourceVersion !== lease.metadata?.resourceVersion) {
      this.#seen = { lease, at: now };
    }
    const { holderIdentity, leaseDurationSeconds = 0 } = lease.spec ?? {};
    if (!holderIdentity || holderIdentity === this.options.identity) return true;
    return now - (this.#seen?.at ?? now) > leaseDurationSeconds * 1000;
  }

  async #write(before: Lease | undefined, holderIdentity: string, timeoutMs: number) {
    const { client, namespace, durationMs, annotations } = this.options;
    // A Lease's times have exactly six decimals.
    const now = new Date().toISOString().replace('Z', '000Z');
    const [spec, old = {}] = [before?.spec, before?.metadata?.annotations];
    const takeover = holderIdentity !== '' && spec?.holderIdentity !== holderIdentity;
    const body: Lease = {
      metadata: {
        ...before?.metadata,
        name: LEASE_NAME,
        annotations: { ...old, ...annotations(old) },
      },
      spec: {
        holderIdentity,
        leaseDurationSeconds: Math.ceil(durationMs / 1000),
        acquireTime: takeover ? now : spec?.acquireTime,
        renewTime: now,
        leaseTransitions: (spec?.leaseTransitions ?? -1) + (takeover ? 1 : 0),
      },
    };
    const path = leasePath(namespace, before && LEASE_NAME);
    const lease = await client.request<Lease>(before ? 'PUT' : 'POST', path, { body, timeoutMs });
    this.#seen = { lease, at: performance.now() };
    this.#replacedVersion = before?.metadata?.resourceVersion;
  }

  async #release(): Promise<void> {
    const lease = this.#seen?.lease;
    if (lease?.spec?.holderIdentity !== this.options.identity) return;
    await this.#write(lease, '', 2000).catch((error: unknown) => {
      this.options.log.warn({ error: messageOf(error) }, 'cannot release the Lease');
    });
  }
}
