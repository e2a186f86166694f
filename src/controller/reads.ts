import pMap from 'p-map';
import { readInBulk } from '../kube/bulk.js';
import type { KubeClient } from '../kube/client/client.js';
import { objectPath } from '../kube/client/paths.js';
import { inSlices, type SourceReader } from '../kube/sources.js';
import type { HashKey } from '../sources/key.js';
import { CSI } from '../sources/kinds.js';
import { digestFor } from '../sources/large.js';
import type { Source } from '../sources/source.js';
import { limited, limitedByName } from '../support/limit.js';
import { addressOfInput } from './inputs.js';
import type { Read } from './state.js';

type Answer = Source | null | string[];

/** Performs the controller's reads. Urgent ones never wait for the backlog, nor for another namespace. */
export class Reads {
  readonly #backlog = limited(4);
  readonly #urgent = limitedByName(4, 32);

  constructor(
    private readonly context: { client: KubeClient; reader: SourceReader },
    private readonly term: AbortSignal,
    private readonly answer: (read: Read, value: Answer | undefined) => void,
    private readonly onError: (subject: object, error: unknown) => void,
  ) {}

  /** Answers each of the reads, which are all of one collection. */
  async perform(reads: Read[], key: HashKey): Promise<void> {
    const [first] = reads;
    if (!first) return;
    const { kind, namespace } = addressOfInput(first.input);
    const open = new Set(reads);
    const done = (read: Read, value: Answer) => {
      open.delete(read);
      this.answer(read, value);
    };
    const readOne = async (read: Read) => {
      this.term.throwIfAborted();
      // A newer read has taken its place.
      if (read.input.read !== read) return;
      const { reader } = this.context;
      const address = addressOfInput(read.input);
      done(
        read,
        await (address.name
          ? reader.read({ key, address, dependencies: dependenciesOf(read) })
          : reader.names(kind, namespace)),
      );
    };
    const readAll = async () => {
      const byName = new Map(reads.map((read) => [addressOfInput(read.input).name, read]));
      for await (const object of readInBulk(
        this.context.client,
        objectPath(kind, namespace),
        kind === CSI ? [] : byName.keys(),
        this.term,
      )) {
        const read = byName.get(object.metadata?.name ?? '');
        if (read)
          done(
            read,
            await inSlices(
              digestFor(key, addressOfInput(read.input), object, dependenciesOf(read)),
            ),
          );
      }
      await pMap([...open], readOne, { concurrency: 4 });
    };
    try {
      await (first.isUrgent
        ? this.#urgent(namespace, () => readOne(first))
        : this.#backlog(readAll, this.term));
    } catch (error) {
      this.onError({ kind, namespace }, error);
      for (const read of open) this.answer(read, undefined);
    }
  }
}

const dependenciesOf = ({ input }: Read) => [...(input.dependencies?.values() ?? [])];
