import { UserError } from '../base/errors.js';
import { at, type JsonObject } from '../base/json.js';
import { findSchema } from '../drift/schema.js';
import type { Manifest, ManifestObject } from '../manifests/objects.js';
import { sleep } from '../support/time.js';
import type { KubeClient } from '../kube/client/client.js';
import { Discovery } from '../kube/client/discovery.js';
import { OpenApi } from '../kube/client/openapi.js';
import { resourcePath } from '../kube/client/paths.js';

/** The server publishes a new CustomResourceDefinition's schema a moment after it serves the kind. */
const SCHEMA_WAITS_MS = [0, 250, 500, 1000, 2000, 4000];

/** Finds the object that applying a manifest would write. */
export class LiveObjects {
  readonly #discovery: Discovery;
  readonly #openapi: OpenApi;

  constructor(
    private readonly client: KubeClient,
    private readonly manifests: readonly Manifest[],
    private readonly namespace: string,
    /** The namespace came from `-n`, so objects may not name another. */
    private readonly isExplicit: boolean,
  ) {
    this.#discovery = new Discovery(client);
    this.#openapi = new OpenApi(client);
  }

  /** The namespace of a cluster-scoped object is empty. */
  async read(object: ManifestObject) {
    const { apiVersion, kind, metadata } = object;
    const { name } = metadata;
    if (!name)
      throw new UserError('an object with only a generateName has nothing to compare with');
    const resource = await this.#discovery.resource(apiVersion, kind);
    const namespaced = resource?.namespaced ?? this.#definedInInput(object).namespaced;
    const namespace = namespaced ? metadata.namespace || this.namespace : undefined;
    if (this.isExplicit && namespace !== undefined && namespace !== this.namespace) {
      throw new UserError(`its namespace is ${namespace}, but -n says ${this.namespace}`);
    }
    const path = resource && resourcePath(apiVersion, resource.name, namespace, name);
    const live = path === undefined ? undefined : await this.client.get<JsonObject>(path);
    return { name, namespace: namespace ?? '', live };
  }

  /** The OpenAPI document that has the object's kind. */
  async openapi(object: ManifestObject): Promise<object> {
    const { apiVersion, kind } = object;
    const known = await this.#openapi.document(apiVersion);
    if (findSchema(known, object)) return known;
    for (const wait of SCHEMA_WAITS_MS) {
      await sleep(wait);
      const document = await this.#openapi.refresh(apiVersion);
      if (findSchema(document, object)) return document;
    }
    throw new UserError(
      `the API server publishes no OpenAPI v3 schema for ${kind} in ${apiVersion}`,
    );
  }

  /** An unknown kind is a mistake, unless the same input brings its definition. */
  #definedInInput({ apiVersion, kind }: ManifestObject): { namespaced: boolean } {
    const definition = this.manifests.find(
      ({ object }) =>
        object.kind === 'CustomResourceDefinition' &&
        at(object, 'spec', 'names', 'kind') === kind &&
        at(object, 'spec', 'group') === apiVersion.split('/')[0],
    );
    if (definition) return { namespaced: at(definition.object, 'spec', 'scope') !== 'Cluster' };
    throw new UserError(
      `the API server has no kind ${kind} in ${apiVersion}; is its CRD installed?`,
    );
  }
}
