import pMap from 'p-map';
import type { WorkloadObject } from '../../base/objects.js';
import type { WorkloadKind } from '../../kinds/table.js';
import { readInBulk } from '../../kube/bulk.js';
import { unlessAbsent } from '../../kube/client/errors.js';
import { objectPath } from '../../kube/client/paths.js';
import { inSlices } from '../../kube/sources.js';
import { CSI } from '../../sources/kinds.js';
import { digestFor } from '../../sources/large.js';
import { addressOf, type SourceId } from '../../sources/source.js';
import { limited, limitedByName } from '../../support/limit.js';
import type { Effect, Read, ReadValue } from '../messages.js';
import type { SourceCache } from '../observed/sources.js';
import type { RunnerContext } from './context.js';

const addressOfRead = ({ id }: Read) => addressOf(id as SourceId, '');

/** Performs the controller's reads. Urgent ones never wait for the backlog, nor for another namespace. */
export class Reads {
  readonly #backlog = limited(4);
  readonly #urgent = limitedByName(4, 32);
  readonly #lists = limited(4);

  constructor(
    private readonly context: RunnerContext,
    private readonly cache: Pick<SourceCache, 'awaits'>,
  ) {}

  /** Answers each of the reads, which are all of one collection. */
  async readSources({ reads, key, isUrgent }: Extract<Effect, { type: 'read' }>): Promise<void> {
    const { client, reader, settings, term, send, onError } = this.context;
    const [first] = reads;
    if (!first) return;
    const { kind, namespace } = addressOfRead(first);
    const open = new Set(reads);
    const answer = (read: Read, value: ReadValue | undefined) => {
      open.delete(read);
      send({ type: 'read', read, value });
    };
    const readOne = async (read: Read) => {
      term.throwIfAborted();
      if (!this.cache.awaits(read)) return;
      const [address, { dependencies }] = [addressOfRead(read), read];
      const value = address.name
        ? await reader.read({ key, address, dependencies })
        : await reader.names(kind, namespace);
      answer(read, value);
    };
    const readAll = async () => {
      const byName = new Map(reads.map((read) => [addressOfRead(read).name, read]));
      const names = kind === CSI ? [] : byName.keys();
      for await (const object of readInBulk(client, objectPath(kind, namespace), names, term)) {
        const read = byName.get(object.metadata?.name ?? '');
        if (read)
          answer(
            read,
            await inSlices(
              digestFor(key, addressOfRead(read), object, read.dependencies, settings.policies),
            ),
          );
      }
      await pMap([...open], readOne, { concurrency: 4 });
    };
    try {
      await (isUrgent
        ? this.#urgent(namespace, () => readOne(first))
        : this.#backlog(readAll, term));
    } catch (error) {
      onError({ kind, namespace }, error);
      for (const read of open) answer(read, undefined);
    }
  }

  /** If this fails, the list of the whole cluster brings the same workloads later. */
  async listWorkloads(namespace: string): Promise<void> {
    const { client, catalog, term: signal, send } = this.context;
    const list = (kind: WorkloadKind) =>
      client
        .collect(objectPath(kind, namespace), { signal }, (object: WorkloadObject) =>
          send({ type: 'workload', workload: catalog.describe(kind, object), isEarly: true }),
        )
        .catch(unlessAbsent);
    await this.#lists(() => Promise.all(catalog.kinds.map(list)));
  }
}
