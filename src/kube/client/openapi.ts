import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { at, entriesOf, isObject, type Json } from '../../base/json.js';
import { mentionsGate } from '../../drift/schema.js';
import type { KubeClient } from './client.js';
import { groupPath, readIfServed } from './discovery.js';

/** Increase this whenever `trimmed` changes, so that old cache files are not used. */
const CACHE_FORMAT = 2;
const ROOT = '/openapi/v3';

/**
 * An API server's OpenAPI v3 documents. Each runs to a megabyte, so a trimmed copy is kept beside
 * kubectl's caches, and used for as long as the server's index gives the same hash for it.
 */
export class OpenApi {
  readonly #documents = new Map<string, Promise<object>>();
  #index: Promise<object | undefined> | undefined;

  constructor(private readonly client: KubeClient) {}

  /** The document of a group and version, which is empty if there is none. */
  document(apiVersion: string): Promise<object> {
    const document = this.#documents.get(apiVersion) ?? this.#load(groupPath(apiVersion));
    this.#documents.set(apiVersion, document);
    return document;
  }

  /**
   * Fetches a document again, bypassing the cache. A new CRD can be in it before the index changes.
   */
  async refresh(apiVersion: string): Promise<object> {
    const document = await this.#fetch(groupPath(apiVersion));
    this.#documents.set(apiVersion, Promise.resolve(document));
    return document;
  }

  async #load(group: string): Promise<object> {
    this.#index ??= readIfServed<object>(this.client, ROOT);
    const version = at(await this.#index, 'paths', group.slice(1), 'serverRelativeURL');
    if (typeof version !== 'string' || !version.includes('hash=')) return this.#fetch(group);
    const file = cacheFile(`${CACHE_FORMAT} ${this.client.server}${group}`);
    const cached = readCache(file);
    const kept = at(cached, 'document');
    if (at(cached, 'version') === version && isObject(kept)) return kept;
    const document = await this.#fetch(group);
    if ('components' in document) writeCache(file, JSON.stringify({ version, document }));
    return document;
  }

  async #fetch(group: string): Promise<object> {
    const document = await readIfServed<Json>(this.client, ROOT + group);
    return document ? trimmed(document) : {};
  }
}

/**
 * Keeps only the schemas, without their descriptions, and the kind that a GET of each path returns.
 */
function trimmed(document: Json): object {
  const KIND = 'x-kubernetes-group-version-kind';
  const paths = mapValues(at(document, 'paths'), (path) => ({
    get: { [KIND]: at(path, 'get', KIND) ?? [] },
  }));
  const schemas = mapValues(at(document, 'components', 'schemas'), withoutDescriptions);
  return { paths, components: { schemas } };
}

function withoutDescriptions(schema: Json): Json {
  if (!isObject(schema)) return schema;
  const { properties, ...rest } = schema;
  if (mentionsGate(rest.description)) rest.description = 'It has a feature gate.';
  else delete rest.description;
  for (const keyword of ['items', 'additionalProperties']) {
    if (rest[keyword]) rest[keyword] = withoutDescriptions(rest[keyword]);
  }
  return properties ? { ...rest, properties: mapValues(properties, withoutDescriptions) } : rest;
}

function mapValues(object: Json | undefined, map: (value: Json) => Json): Json {
  return Object.fromEntries(entriesOf(object).map(([key, value]) => [key, map(value)]));
}

function cacheFile(url: string): string {
  const folder = process.env.KUBECACHEDIR || join(homedir(), '.kube', 'cache');
  return join(folder, 'confighash', `${createHash('sha256').update(url).digest('hex')}.json`);
}

function readCache(file: string): unknown {
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch {
    return undefined;
  }
}

function writeCache(file: string, text: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o750 });
    writeFileSync(`${file}.${process.pid}`, text);
    renameSync(`${file}.${process.pid}`, file);
  } catch {
    // The cache is optional: on a read-only file system, every run fetches the document.
  }
}
