/** How long a slow read may delay the next read of the same thing. */
const PATIENCE_MS = 50;

/**
 * Lets concurrent callers share reads without ever giving one a result that was requested before it
 * asked: whoever arrives during a read joins the next one.
 */
export class FreshReads<T> {
  readonly #running = new Map<string, { read: Promise<T>; next?: Promise<T> }>();

  read(key: string, load: () => Promise<T>): Promise<T> {
    const running = this.#running.get(key);
    if (!running) return this.#start(key, load);
    running.next ??= new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, PATIENCE_MS);
      const proceed = () => {
        clearTimeout(timer);
        resolve();
      };
      running.read.then(proceed, proceed);
    }).then(() => this.#start(key, load));
    return running.next;
  }

  #start(key: string, load: () => Promise<T>): Promise<T> {
    const entry: { read: Promise<T>; next?: Promise<T> } = { read: load() };
    this.#running.set(key, entry);
    const finish = () => {
      if (this.#running.get(key) === entry && !entry.next) this.#running.delete(key);
    };
    entry.read.then(finish, finish);
    return entry.read;
  }
}
