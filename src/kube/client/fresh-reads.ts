import { withDeadline } from '../../support/time.js';

/** How long a slow read may delay the next read of the same thing. */
const PATIENCE_MS = 50;

interface Running<T> {
  read: Promise<T>;
  /** The read that those who came meanwhile will share, and the latest of their deadlines. */
  next?: Promise<T>;
  deadline: number;
}

/**
 * Lets concurrent callers share reads without ever giving one a result that was requested before it
 * asked: whoever arrives during a read joins the next one.
 */
export class FreshReads<T> {
  readonly #running = new Map<string, Running<T>>();

  read(key: string, load: (deadline: number) => Promise<T>, deadline = Infinity): Promise<T> {
    const running = this.#running.get(key);
    if (!running) return this.#start(key, load(deadline));
    running.deadline = Math.max(running.deadline, deadline);
    running.next ??= withDeadline(running.read, PATIENCE_MS)
      .catch(() => undefined)
      .then(() => this.#start(key, load(running.deadline)));
    return running.next;
  }

  #start(key: string, read: Promise<T>): Promise<T> {
    const entry: Running<T> = { read, deadline: 0 };
    this.#running.set(key, entry);
    const finish = () => {
      if (this.#running.get(key) === entry && !entry.next) this.#running.delete(key);
    };
    read.then(finish, finish);
    return read;
  }
}
