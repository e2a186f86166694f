import type { Writable } from 'node:stream';
import { MAX_BACKLOG_BYTES, WRITE_TIMEOUT_MS } from './limits.js';

/**
 * Writes a stream's events as fast as the client reads them, and disconnects one that falls behind.
 */
export class StreamWriter {
  /** Items are shared between streams, so they are joined into lines only as they are written. */
  #queue: { type: string; json: string }[] = [];
  #next = 0;
  #bytes = 0;
  readonly #maxBytes: number;
  #stall: NodeJS.Timeout | undefined;

  /** `initial` has the items that exist already. They don't count against the backlog limit. */
  constructor(
    private readonly sink: Writable,
    initial: readonly string[],
    private readonly onCutOff: () => void,
  ) {
    for (const json of initial) this.#add('ADDED', json);
    this.#maxBytes = this.#bytes + MAX_BACKLOG_BYTES;
    sink.on('close', () => clearTimeout(this.#stall));
    sink.on('drain', () => this.#flush());
    this.#flush();
  }

  send(type: string, json: string): void {
    this.#add(type, json);
    if (!this.#stall) this.#flush();
    else if (this.#bytes > this.#maxBytes) this.#cutOff();
  }

  /** Drops the queued events, and ends the stream with this one. */
  end(type: string, json: string): void {
    if (!this.#isOpen) return;
    this.sink.end(line(type, json));
    this.#stall ??= setTimeout(() => this.sink.destroy(), WRITE_TIMEOUT_MS);
  }

  get #isOpen(): boolean {
    return !this.sink.destroyed && !this.sink.writableEnded;
  }

  #add(type: string, json: string): void {
    this.#queue.push({ type, json });
    this.#bytes += json.length;
  }

  #flush(): void {
    if (!this.#isOpen) return;
    clearTimeout(this.#stall);
    this.#stall = undefined;
    for (let event; !this.#stall && (event = this.#queue[this.#next]); this.#next++) {
      this.#bytes -= event.json.length;
      const hasRoom = this.sink.write(line(event.type, event.json));
      if (!hasRoom) this.#stall = setTimeout(() => this.#cutOff(), WRITE_TIMEOUT_MS);
    }
    if (this.#next * 2 < this.#queue.length) return;
    this.#queue = this.#queue.slice(this.#next);
    this.#next = 0;
  }

  #cutOff(): void {
    if (this.sink.destroyed) return;
    this.sink.destroy();
    this.onCutOff();
  }
}

const line = (type: string, json: string) => `{"type":"${type}","object":${json}}\n`;
