import { readChannelUrl } from '../kube/channel.js';
import type { Notice, TeamChannel } from '../reporting/notice.js';
import { NoticeQueue, UnusableUrl } from './notifier.js';
import type { Runtime } from './runtime.js';

/** Posts to the channels that policies name. Each namespace has a queue, so a dead receiver delays no other team. */
export class TeamNotifier {
  readonly #queues = new Map<string, NoticeQueue>();

  constructor(private readonly runtime: Runtime) {}

  readonly notify = (notice: Notice, channel: TeamChannel): void => {
    const { client, options } = this.runtime;
    const { namespace, format } = channel;
    const url = async () => {
      const found = await readChannelUrl(client, channel, options.notifyHosts);
      if (found instanceof URL) return found;
      throw new UnusableUrl(found.message);
    };
    const queue = this.#queues.get(namespace) ?? new NoticeQueue(this.runtime);
    this.#queues.set(namespace, queue);
    void queue.add(notice, { namespace, format, url }).then(() =>
      // p-limit counts a task as ended only after its result is out.
      setImmediate(() => {
        if (queue.isEmpty && this.#queues.get(namespace) === queue) this.#queues.delete(namespace);
      }),
    );
  };

  flushed(): Promise<unknown> {
    return Promise.all([...this.#queues.values()].map((queue) => queue.flushed()));
  }
}
