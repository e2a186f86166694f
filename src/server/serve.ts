import { once, setMaxListeners } from 'node:events';
import { createApiServer } from '../api/server.js';
import { UserError } from '../base/errors.js';
import { allowsPinning } from '../base/settings.js';
import { ApiError, ConnectionError } from '../kube/client/errors.js';
import { KeyStore } from '../kube/key.js';
import { Namespaces, watchScopes, type InstallationScope } from '../kube/namespaces.js';
import { PolicyStore } from '../kube/policy-store.js';
import { requirePermissions } from '../kube/auth/permissions.js';
import { Snapshots } from '../kube/snapshots.js';
import { SourceReader } from '../kube/sources.js';
import { sleep } from '../support/time.js';
import { VERSION } from '../support/version.js';
import { createAdmit } from '../webhook/admit.js';
import { addWebhookRoute } from '../webhook/routes.js';
import { Leadership, type LeaderParts } from './leadership.js';
import { close, createHttpsApp, listen } from './listeners.js';
import { effectiveOptions, type ServeOptions } from './options.js';
import { corePermissions } from './permissions.js';
import { createProbesApp } from './probes.js';
import { createRuntime, type Runtime } from './runtime.js';
import { startTls } from './tls.js';

const READ_TIMEOUT_MS = 10_000;
const CLOSE_DEADLINE_MS = 10_000;

/** Starts the parts in order, and stops them in reverse: the probes are first up and last down. */
export async function serve(flags: ServeOptions): Promise<never> {
  const options = effectiveOptions(flags);
  const [draining, stopped] = [new AbortController(), new AbortController()];
  setMaxListeners(0, draining.signal, stopped.signal);
  const runtime = createRuntime(options, { draining: draining.signal, stopped: stopped.signal });
  const { log, metrics } = runtime;
  const leadership = new Leadership(runtime);

  let ready = false;
  const probes = createProbesApp(
    metrics.registry,
    () => ready,
    () => leadership.measure(),
  );
  await listen(probes, options.host, options.metricsPort, '--metrics-port');
  const { apps, ...parts } = await start(runtime).catch(throwUserError);
  const leading = leadership.run(parts);
  const terminated = Promise.race(['SIGTERM', 'SIGINT'].map((name) => once(process, name)));
  ready = true;
  log.info({ version: VERSION, keyId: parts.keys.current.id }, 'ready');

  await terminated;
  log.info('draining');
  ready = false;
  draining.abort();
  // Keep serving for a while: the API server calls this pod until it sees the endpoint removed.
  await sleep(options.shutdownDelay);
  await Promise.all([leading, ...apps.map((app) => close(app, CLOSE_DEADLINE_MS))]);
  stopped.abort();
  await close(probes, 1000);
  log.info('stopped');
  process.exit(0);
}

async function start(runtime: Runtime) {
  const { client, options, metrics, stopped } = runtime;
  const tls = options.observe ? undefined : await startTls(runtime);
  await requirePermissions(client, corePermissions(options));

  const keys = await KeyStore.open(runtime, {
    namespace: options.namespace,
    name: options.keySecret,
  });
  const exportKeyId = () => {
    metrics.key.reset();
    metrics.key.set({ key_id: keys.current.id }, 1);
  };
  exportKeyId();
  keys.onChange(exportKeyId, stopped);
  const installation = {
    own: options.namespace,
    only: options.namespaces,
    observes: options.observe,
  };
  const policies = options.policies
    ? new PolicyStore(runtime, watchScopes(options.namespaces))
    : undefined;
  const namespaces = new Namespaces(runtime, installation, policies);
  const reader = new SourceReader(client, {
    timeoutMs: READ_TIMEOUT_MS,
    withContent: options.policies,
  });
  const snapshots = allowsPinning(options) ? new Snapshots({ ...runtime, keys }) : undefined;

  runtime.catalog.follow(runtime, options.namespaces, stopped);
  const parts = { keys, namespaces, reader, snapshots };
  const apps = tls ? await listenForHttps({ ...runtime, ...parts, installation }, tls) : [];

  void keys.follow(stopped);
  void namespaces.follow(stopped);
  policies?.follow(stopped);
  void snapshots?.follow(options.namespaces, stopped);
  return { ...parts, apps };
}

/** The webhook and the hash API. */
async function listenForHttps(
  context: Runtime & LeaderParts & { installation: InstallationScope },
  { certificate, clientCa }: Awaited<ReturnType<typeof startTls>>,
) {
  const { options, draining } = context;
  const webhook = createHttpsApp({ certificate, clientCa, draining });
  addWebhookRoute(webhook, createAdmit(context));
  const api = options.disableApi
    ? undefined
    : createApiServer((fastify) => createHttpsApp({ certificate, draining, fastify }), {
        ...context,
        audiences: options.apiAudiences,
      });
  await listen(webhook, options.host, options.port, '--port');
  if (api) await listen(api, options.host, options.apiPort, '--api-port');
  return api ? [webhook, api] : [webhook];
}

function throwUserError(error: unknown): never {
  if (error instanceof ConnectionError) {
    throw new UserError(`${error.message}; check the kubeconfig and the network`);
  }
  if (error instanceof ApiError && error.status === 401) {
    throw new UserError(
      'the API server rejects its credentials; check the kubeconfig or the token',
    );
  }
  throw error;
}
