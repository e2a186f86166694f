import type { FastifyReply, FastifyRequest } from 'fastify';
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
import { answer } from './answer.js';
import { Clusters } from './clusters.js';
import {
  checkSelector,
  type Address,
  type Collection,
  type Pass,
  type Tools,
} from './collection.js';
import { readConfig } from './configs.js';
import type { FeedContext } from './feed.js';
import { readInput, type Input, type RawInput } from './input.js';
import { CALLER_RATE, REQUEST_MS, REQUESTS } from './limits.js';
import { readPage } from './page.js';
import { RateLimit, Slots } from './quotas.js';
import { routeName, sourceKindAt, type Route } from './routes.js';
import type { Item, Page } from './schemas.js';
import { Refusal } from './status.js';
import { Streams } from './streams.js';
import { TimeSlicer } from './time-slicer.js';
import { Workloads } from './workloads.js';

export interface ServiceOptions extends Pick<
  FeedContext,
  'settings' | 'catalog' | 'reach' | 'keys' | 'namespaces' | 'log'
> {
  kubeconfig: KubeConfig;
  audiences: readonly string[];
  watchTimeoutMs: number;
  draining: AbortSignal;
  metrics: Metrics;
}

const absent = (resource: string) =>
  new Refusal(404, `the cluster has no ${resource}; is its CRD installed?`);

/** Takes a request through authentication, limits and authorization to its answer. */
export class Service {
  readonly #tools: Tools;
  readonly #access: Access;
  readonly #streams: Streams;
  readonly #clusters: Clusters;
  readonly #rate = new RateLimit(CALLER_RATE);
  readonly #requests = new Slots('requests', REQUESTS);
  #document: Promise<string> | undefined;

  constructor(private readonly options: ServiceOptions) {
    // Connections of its own, so that admission never waits for one.
    const client = new KubeClient(options.kubeconfig);
    const slicer = new TimeSlicer();
    const sources = new SourceReader(client, READ_TIMEOUT_MS, (slice) => slicer.run(slice));
    const tools = { ...options, reader: new BoundedReader(client), sources, slicer };
    const watches = new SharedWatches({ ...options, client });
    this.#tools = tools;
    this.#access = new Access(new AccessChecker(client), options.audiences);
    this.#streams = new Streams({ ...tools, watches });
    this.#clusters = new Clusters(tools);
  }

  /** The OpenAPI document, which needs no token. */
  async describe(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    this.#access.admitAnonymous(request.ip);
    this.#document ??= import('./openapi.js').then((module) =>
      module.openApiDocument(this.options.settings),
    );
    answer(reply, await this.#document);
  }

  /** `closed` aborts when the response is over, for whatever reason. */
  async serve(route: Route, request: FastifyRequest, reply: FastifyReply, closed: AbortSignal) {
    const access = this.#access;
    const token = bearerToken(request.headers.authorization);
    if (token === undefined)
      throw new Refusal(401, 'send a token as "Authorization: Bearer TOKEN"');
    const user = await access.authenticate(token, request.ip);
    const caller = user.username;
    if (!this.#rate.take(caller)) {
      throw new Refusal(429, `a caller may make ${CALLER_RATE.perSecond} requests a second`);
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
    const { only } = this.options.reach;
    if (namespace !== undefined && only.length > 0 && !only.includes(namespace)) {
      throw new Refusal(403, `namespace ${namespace} is not in confighash's --namespaces`);
    }
    await this.options.catalog.discover();
    if (route.verb === 'list')
      await checkSelector(this.#tools, this.#collection(route.resource), input, work.signal);
    if (route.verb === 'get' || !input.watch) {
      answer(reply, JSON.stringify(await this.#inTime(route, input, work.signal)));
      return;
    }
    // Free the request's slot, since streams are counted against a limit of their own.
    work.abort();
    const recheck = async () => access.authorize(await access.reauthenticate(token), action);
    const collection = this.#collection(route.resource);
    await this.#streams.open({ caller, collection, filter: input, recheck, closed }, reply);
  }

  async #inTime(route: Route, input: Input, wanted: AbortSignal): Promise<Item | Page> {
    wanted.throwIfAborted();
    const work = new AbortController();
    const late = () => new Refusal(504, `reading took over ${REQUEST_MS / 1000} s`);
    const timer = setTimeout(() => work.abort(late()), REQUEST_MS);
    wanted.addEventListener('abort', () => work.abort());
    const pass = { key: this.options.keys.current, signal: work.signal };
    try {
      if (route.verb === 'list') {
        return await readPage(this.#tools, this.#collection(route.resource), input, pass);
      }
      const { namespace = '', name = '' } = input;
      const item = await this.#get(route.resource, { namespace, name }, pass);
      if (item) return item;
      throw new Refusal(404, `${route.resource} "${name}" not found in namespace ${namespace}`);
    } catch (error) {
      work.signal.throwIfAborted();
      throw hasStatus(error, 404) ? absent(route.resource) : error;
    } finally {
      clearTimeout(timer);
    }
  }

  async #get(resource: string, address: Address, pass: Pass): Promise<Item | undefined> {
    const source = sourceKindAt(resource);
    if (source) return readConfig(this.#tools, source, address, pass);
    if (resource === 'clusters') return this.#clusters.get(address, pass);
    return (await this.#collection(resource).open(pass)(address))?.item;
  }

  #collection(resource: string): Collection {
    if (resource === 'clusters') return this.#clusters;
    const kind = this.options.catalog.kinds.find(
      (each) => routeName(workloadRow(each)) === resource,
    );
    if (kind) return new Workloads(this.#tools, kind);
    throw absent(resource);
  }
}
