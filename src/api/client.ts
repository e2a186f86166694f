import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { codeOf, UserError } from '../base/errors.js';
import { sleep } from '../support/time.js';
import type { Item, Page, Status, StreamEvent } from './schemas.js';

/** Above the server's own limit, so that its explanation arrives first. */
const TIMEOUT_MS = 60_000;
const MAX_ATTEMPTS = 5;

export interface HashClientOptions {
  server: string;
  tokenFile?: string;
  caFile?: string;
}

function readFile(file: string, flag: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw new UserError(`cannot read ${flag} ${file}: ${codeOf(error)}`);
  }
}

/** Talks to the hash API. It follows no redirect, so the token goes to `--server` alone. */
export class HashClient {
  readonly #server: URL;
  readonly #token: string;
  readonly #ca: string | undefined;

  constructor({ server, tokenFile, caFile }: HashClientOptions) {
    if (!/^https:\/\//i.test(server) || !URL.canParse(server)) {
      throw new UserError('--server must be an https:// URL');
    }
    this.#server = new URL(server);
    const token = tokenFile ? readFile(tokenFile, '--token-file') : process.env.CONFIGHASH_TOKEN;
    this.#token = token?.trim() ?? '';
    if (!this.#token) throw new UserError('no token; pass --token-file or set CONFIGHASH_TOKEN');
    if (!/^[!-~]+$/.test(this.#token)) throw new UserError('the token must be one word of ASCII');
    this.#ca = caFile && readFile(caFile, '--ca-file');
  }

  async item(path: string): Promise<Item> {
    return this.#parse(await this.#read(await this.#get(path, {})), 'keyId') as Item;
  }

  async list(path: string): Promise<Item[]> {
    const items: Item[] = [];
    let next: string | undefined;
    do {
      const response = await this.#get(path, next ? { continue: next } : {});
      const page = this.#parse(await this.#read(response), 'items') as Page;
      items.push(...page.items);
      next = page.metadata.continue;
    } while (next);
    return items;
  }

  /** A stream has no good end, so this always throws at last. */
  async *watch(path: string): AsyncGenerator<Exclude<StreamEvent, { type: 'ERROR' }>> {
    const input = (await this.#get(path, { watch: 'true' })).setTimeout(0);
    try {
      for await (const line of createInterface({ input })) {
        const event = this.#parse(line, 'object') as StreamEvent;
        if (event.type === 'ERROR')
          throw new UserError(`the stream ended: ${event.object.message}`);
        yield event;
      }
    } catch (error) {
      throw error instanceof UserError ? error : this.#unreachable(error);
    }
    throw new UserError('the stream ended');
  }

  async #get(path: string, query: Record<string, string>): Promise<IncomingMessage> {
    const url = new URL(this.#server.origin);
    url.pathname = this.#server.pathname.replace(/\/$/, '') + path;
    url.search = new URLSearchParams(query).toString();
    for (let attempt = 1; ; attempt++) {
      const response = await this.#send(url);
      if (response.statusCode === 200) return response;
      const body = await this.#read(response);
      if (response.statusCode !== 429 || attempt === MAX_ATTEMPTS) {
        const { message, reason } = this.#parse(body, 'reason', response.statusCode) as Status;
        throw new UserError(`${message} (${reason})`);
      }
      await sleep(1000);
    }
  }

  #send(url: URL): Promise<IncomingMessage> {
    const headers = { authorization: `Bearer ${this.#token}` };
    return new Promise((resolve, reject) => {
      const request = get(
        url,
        { headers, ca: this.#ca, timeout: TIMEOUT_MS, agent: false },
        resolve,
      );
      request.on('timeout', () => request.destroy(new Error('no answer in time')));
      request.on('error', (error) => reject(this.#unreachable(error)));
    });
  }

  #read(response: IncomingMessage): Promise<string> {
    return text(response).catch((error: unknown) => Promise.reject(this.#unreachable(error)));
  }

  /** `field` is one that the expected answer has. */
  #parse(body: string, field: string, status = 200): object {
    try {
      const value = JSON.parse(body) as object;
      if (field in value) return value;
    } catch {
      // Reported below.
    }
    throw new UserError(`${this.#server.host} answered ${status}, but not as the hash API does`);
  }

  #unreachable(error: unknown): UserError {
    const code = codeOf(error);
    const advice = /CERT|SIGNATURE/.test(code) ? '; check --ca-file and the name in --server' : '';
    return new UserError(`cannot read from ${this.#server.host}: ${code}${advice}`);
  }
}
