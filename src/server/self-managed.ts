import { hasStatus } from '../kube/client/errors.js';
import { objectPath } from '../kube/client/paths.js';
import { watchObject } from '../kube/reflector.js';
import {
  webhookConfigurationPath,
  setCaBundle,
  type WebhookConfiguration,
} from '../kube/webhook-configuration.js';
import { TlsSecret, type StoredTls, type TlsState } from '../kube/tls-secret.js';
import { retry } from '../support/retry.js';
import { sleep } from '../support/time.js';
import { ServingCertificate } from './certificate.js';
import { extendBundle, nextStep, type RenewalStep } from './renewal.js';
import type { Runtime } from './runtime.js';

/** Check at least this often: a timer can't run for months, and the system clock may be reset. */
const MAX_SLEEP_MS = 6 * 3_600_000;
const MAX_BACKOFF_MS = 30_000;

/**
 * Keeps a certificate in a Secret, and its CA in the webhook's caBundle. It runs on every replica,
 * with no leader: each write carries a resourceVersion, so one wins and the others use its result.
 * The MutatingWebhookConfiguration need not exist yet.
 */
export class SelfManagedTls {
  readonly #secret: TlsSecret;
  #published: { bundle: string; at: number } | undefined;
  #changed = new AbortController();

  constructor(
    private readonly context: Runtime,
    private readonly secretName: string,
  ) {
    this.#secret = new TlsSecret(context.client, context.options.namespace, secretName);
  }

  /** Resolves once there is a pair to serve, and keeps it current until `signal` aborts. */
  async start(signal: AbortSignal): Promise<ServingCertificate> {
    const { namespace, webhookConfiguration } = this.context.options;
    const certificate = new ServingCertificate(this.context, (await this.#renew()).current);
    const wake = () => this.#changed.abort();
    void watchObject(this.context, objectPath('secret', namespace), this.secretName, wake, signal);
    void watchObject(this.context, webhookConfigurationPath(), webhookConfiguration, wake, signal);
    void this.#maintain(certificate, signal);
    return certificate;
  }

  async #maintain(certificate: ServingCertificate, signal: AbortSignal): Promise<void> {
    const { log, metrics } = this.context;
    signal.addEventListener('abort', () => this.#changed.abort());
    const onFailedAttempt = ({ error }: { error: Error }) => {
      if (hasStatus(error, 409) || error.name === 'AbortError') return;
      metrics.certificateErrors.inc();
      log.error({ error: error.message }, 'cannot maintain the certificate; retrying');
    };
    while (!signal.aborted) {
      // A change of the Secret or the webhook configuration ends either wait below.
      const { signal: changed } = (this.#changed = new AbortController());
      const options = { maxTimeout: MAX_BACKOFF_MS, signal: changed, onFailedAttempt };
      const dueAt = await retry(() => this.#reconcile(certificate), options).catch(
        () => Date.now() + MAX_BACKOFF_MS,
      );
      await sleep(Math.min(Math.max(dueAt - Date.now(), 0), MAX_SLEEP_MS), changed);
    }
  }

  /** Returns when the next step is due. */
  async #reconcile(certificate: ServingCertificate): Promise<number> {
    const { client, options } = this.context;
    // Read this before the Secret. If another replica then publishes a newer bundle, our patch gets
    // a conflict instead of overwriting it.
    const webhookConfiguration = await client.get<WebhookConfiguration>(
      webhookConfigurationPath(options.webhookConfiguration),
    );
    const state = await this.#renew();
    certificate.replace(state.current);

    const before = this.#published;
    this.#published = undefined;
    if (webhookConfiguration) {
      await setCaBundle(client, webhookConfiguration, state.bundle);
      const { bundle } = state;
      this.#published = before?.bundle === bundle ? before : { bundle, at: Date.now() };
    }
    const step = this.#stepFor(state);
    return step.type === 'wait' ? step.until : Date.now();
  }

  /** Takes the step that is due, if any, and returns what is then stored. */
  async #renew(): Promise<StoredTls> {
    const stored = await this.#secret.read();
    const step = this.#stepFor(stored);
    if (step.type === 'wait') return stored;
    this.context.log.info({ step: step.type }, 'renewing the certificate');
    return this.#secret.write(await this.#after(step, stored), stored.resourceVersion);
  }

  async #after(
    step: Exclude<RenewalStep, { type: 'wait' }>,
    { bundle, current }: TlsState,
  ): Promise<TlsState> {
    if (step.type === 'promote') return { bundle, current: step.pair };
    const now = Date.now();
    const { issue } = await import('./issue.js');
    const { ca, ...pair } = await issue(step.dnsNames, now, this.context.options.tlsDuration);
    const pairs = step.type === 'stage' ? { current, next: pair } : { current: pair };
    return { bundle: extendBundle(bundle, ca, now), ...pairs };
  }

  #stepFor(state: TlsState): RenewalStep {
    const publishedAt = this.#published?.bundle === state.bundle ? this.#published.at : undefined;
    const { tlsDnsNames: dnsNames, tlsDuration: durationMs } = this.context.options;
    return nextStep(state, { dnsNames, durationMs, now: Date.now(), publishedAt });
  }
}
