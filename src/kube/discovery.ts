import { hasStatus, type KubeClient } from './client.js';
import { resourcePath } from './paths.js';

export interface ApiResource {
  /** The plural that URLs use. */
  name: string;
  kind: string;
  namespaced: boolean;
}

/** `/api/v1` or `/apis/GROUP/VERSION`. */
const groupPath = (apiVersion: string) => resourcePath(apiVersion, '-').slice(0, -'/-'.length);

/** What an API server serves. It asks once for each group and version, and only about those used. */
export class Discovery {
  readonly #resources = new Map<string, Promise<ApiResource[]>>();
  readonly #documents = new Map<string, Promise<object>>();

  constructor(private readonly client: KubeClient) {}

  /** Undefined if the server has no such kind in that version. */
  async resource(apiVersion: string, kind: string): Promise<ApiResource | undefined> {
    const listed =
      this.#resources.get(apiVersion) ??
      this.#read<{ resources?: ApiResource[] | null }>(groupPath(apiVersion)).then(
        (list) => list?.resources ?? [],
      );
    this.#resources.set(apiVersion, listed);
    return (await listed).find((each) => each.kind === kind && !each.name.includes('/'));
  }

  /** The OpenAPI v3 document, which is empty if there is none. */
  openapi(apiVersion: string): Promise<object> {
    const document =
      this.#documents.get(apiVersion) ??
      this.#read<object>(`/openapi/v3${groupPath(apiVersion)}`).then((found) => found ?? {});
    this.#documents.set(apiVersion, document);
    return document;
  }

  /** Makes the next call of `openapi` ask again. */
  forgetOpenapi(apiVersion: string): void {
    this.#documents.delete(apiVersion);
  }

  /** An unknown group gets a 404 in plain text, not a Status. */
  async #read<T>(path: string): Promise<T | undefined> {
    try {
      return await this.client.request<T>('GET', path);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }
}
