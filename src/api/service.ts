import type { FastifyReply, FastifyRequest } from 'fastify';
import type { NamespacedName } from '../base/objects.js';
import { workloadRow } from '../kinds/table.js';
import { AccessChecker } from '../kube/auth/access-checker.js';
import { BoundedReader, READ_TIMEOUT_MS } from '../kube/client/bounded-reader.js';
import { KubeClient } from '../kube/client/client.js';
import { hasStatus } from '../kube/client/errors.js';
import type { KubeConfig } from '../kube/auth/kubeconfig.js';
import { SharedWatches } from '../kube/shared-watches.js';
import { SourceReader } from '../kube/sources.js';
import type { Metrics } from '../support/metrics.js';
import { Access, bearerToken, type Action } from './access.js';
import { StatusError } from './errors.js';
import { sendJson } from './responses.js';
import { Clusters } from './clusters.js';
import { checkSelector, type Collection, type ReadContext, type ReadScope } from './collection.js';
import { readConfig } from './configs.js';
import type { FeedContext } from './feed.js';
import { readInput, type Input, type RawInput } from './input.js';
import { CALLER_RATE, REQUEST_MS, REQUESTS } from './limits.js';
import { readPage } from './page.js';
import { RateLimit, ConcurrencyLimit } from './quotas.js';
import { routeName, sourceKindAt, type Route } from './routes.js';
import type { Item, Page } from './schemas.js';
import { Streams } from './streams.js';
import { TimeSlicer } from './time-slicer.js';
import { Workloads } from './workloads.js';

export interface ServiceOptions extends Pick<
  FeedContext,
  'settings' | 'catalog' | 'installation' | 'keys' | 'namespaces' | 'log'
> {
  kubeconfig: KubeConfig;
  audiences: readonly string[];
  watchTimeoutMs: number;
  draining: AbortSignal;
  metrics: Metrics;
}

const crdMissing = (resource: string) =>
  new StatusError(404, `the cluster has no ${resource}; is its CRD installed?`);

/** Authenticates, rate-limits and authorizes a request, and then serves it. */
export class Service {
  readonly #context: ReadContext;
  readonly #access: Access;
  readonly #streams: Streams;
  readonly #clusters: Clusters;
  readonly #rate = new RateLimit(CALLER_RATE);
  readonly #requests = new ConcurrencyLimit('requests', REQUESTS);
  #document: Promise<string> | undefined;

  constructor(private readonly options: ServiceOptions) {
    // A separate client, so that the webhook never waits for a connection that the API is using.
    const client = new KubeClient(options.kubeconfig);
    const slicer = new TimeSlicer();
    const sources = new SourceReader(client, {
      timeoutMs: READ_TIMEOUT_MS,
      runSlice: (slice) => slicer.run(slice),
    });
    const context = { ...options, reader: new BoundedReader(client), sources, slicer };
    const watches = new SharedWatches({ ...options, client });
    this.#context = context;
    this.#access = new Access(new AccessChecker(client), options.audiences);
    this.#streams = new Streams({ ...context, watches });
    this.#clusters = new Clusters(context);
  }

  /** The OpenAPI document, which needs no token. */
  async describe(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    this.#access.limitAnonymous(request.ip);
    this.#document ??= import('./openapi.js').then((module) =>
      module.openApiDocument(this.options.settings),
    );
    sendJson(reply, await this.#document);
  }

  /** `closed` aborts when the response is over, for whatever reason. */
  async serve(route: Route, request: FastifyRequest, reply: FastifyReply, closed: AbortSignal) {
    const access = this.#access;
    const token = bearerToken(request.headers.authorization);
    if (token === undefined)
      throw new StatusError(401, 'send a token as "Authorization: Bearer TOKEN"');
    const user = await access.authenticate(token, request.ip);
    const caller = user.username;
    if (!this.#rate.take(caller)) {
      throw new StatusError(429, `a caller may make ${CALLER_RATE.perSecond} requests a second`);
    }
    const input = readInput(route, request as RawInput);
    const { namespace, name } = input;
    const verb = input.watch ? 'watch' : route.verb;
    const action: Action = { verb, resource: route.resource, namespace, name };

    const work = new AbortController();
    closed.throwIfAborted();
    closed.addEventListener('abort', () => work.abort());
    this.#requests.hold(caller, work.signal);
    await access.authorize(user, action);
    const { only } = this.options.installation;
    if (namespace !== undefined && only.length > 0 && !only.includes(namespace)) {
      throw new StatusError(403, `namespace ${namespace} is not in confighash's --namespaces`);
    }
    await this.options.catalog.discover();
    if (route.verb === 'list')
      await checkSelector(this.#context, this.#collection(route.resource), input, work.signal);
    if (route.verb === 'get' || !input.watch) {
      sendJson(reply, JSON.stringify(await this.#readWithTimeout(route, input, work.signal)));
      return;
    }
    // Free the request's slot, since streams are counted against a limit of their own.
    work.abort();
    const recheck = async () => access.authorize(await access.reauthenticate(token), action);
    const collection = this.#collection(route.resource);
    await this.#streams.open({ caller, collection, filter: input, recheck, closed }, reply);
  }

  async #readWithTimeout(route: Route, input: Input, cancelled: AbortSignal): Promise<Item | Page> {
    cancelled.throwIfAborted();
    const work = new AbortController();
    const timeout = () => new StatusError(504, `reading took over ${REQUEST_MS / 1000} s`);
    const timer = setTimeout(() => work.abort(timeout()), REQUEST_MS);
    cancelled.addEventListener('abort', () => work.abort());
    const scope = { key: this.options.keys.current, signal: work.signal };
    try {
      if (route.verb === 'list') {
        return await readPage(this.#context, this.#collection(route.resource), input, scope);
      }
      const { namespace = '', name = '' } = input;
      const item = await this.#get(route.resource, { namespace, name }, scope);
      if (item) return item;
      throw new StatusError(404, `${route.resource} "${name}" not found in namespace ${namespace}`);
    } catch (error) {
      work.signal.throwIfAborted();
      throw hasStatus(error, 404) ? crdMissing(route.resource) : error;
    } finally {
      clearTimeout(timer);
    }
  }

  async #get(
    resource: string,
    address: NamespacedName,
    scope: ReadScope,
  ): Promise<Item | undefined> {
    const source = sourceKindAt(resource);
    if (source) return readConfig(this.#context, source, address, scope);
    if (resource === 'clusters') return this.#clusters.get(address, scope);
    return (await this.#collection(resource).open(scope)(address))?.item;
  }

  #collection(resource: string): Collection {
    if (resource === 'clusters') return this.#clusters;
    const kind = this.options.catalog.kinds.find(
      (each) => routeName(workloadRow(each)) === resource,
    );
    if (kind) return new Workloads(this.#context, kind);
    throw crdMissing(resource);
  }
}
