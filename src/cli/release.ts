import type { Command } from 'commander';
import pMap from 'p-map';
import { UserError } from '../base/errors.js';
import { RECORD } from '../base/names.js';
import { nameOf, parseTarget } from '../kinds/names.js';
import { Inspector } from '../kube/inspector.js';
import { sendEmptyPatch } from '../kube/workloads.js';
import { parseRecord } from '../stamping/record.js';
import type { Write } from '../stamping/write.js';
import { connect } from './connect.js';
import { addInspectOptions, type InspectOptions } from './options.js';
import { formatJson, formatTable } from './output.js';

export function register(program: Command): void {
  addInspectOptions(program.command('release'))
    .description('let rolls go on that a failed rollout has halted')
    .argument('[kind/name...]', 'workloads, or sources whose consumers to release (default: all)')
    .option('-A, --all-namespaces', 'look in every namespace')
    .action(release);
}

async function release(targets: string[], options: InspectOptions): Promise<void> {
  const wanted = targets.map((target) => nameOf(parseTarget(target)));
  const { client, namespace } = connect(options);
  const inspector = await Inspector.open(client, options.confighashNamespace);
  const scope = options.allNamespaces ? undefined : namespace;
  const halted = (await inspector.workloads(scope)).filter(
    (w) => w.record?.waiting?.reason === 'halted',
  );
  const namesOf = ({ incoming, record }: Write) => [
    nameOf(incoming),
    ...(record?.waiting?.sources ?? []),
  ];
  const unknown = wanted.find((name) => !halted.some((write) => namesOf(write).includes(name)));
  if (unknown !== undefined) {
    throw new UserError(
      `no roll is halted for ${unknown}; "confighash status" shows what waits and why`,
    );
  }

  const chosen = halted.filter(
    (write) => wanted.length === 0 || namesOf(write).some((name) => wanted.includes(name)),
  );
  const items = await pMap(
    chosen,
    async ({ incoming }) => {
      const { kind, namespace, name } = incoming;
      const { metadata } = await sendEmptyPatch(inspector.client, incoming, { type: 'release' });
      if (parseRecord(metadata?.annotations?.[RECORD])?.waiting?.reason === 'halted') {
        throw new UserError(
          `the webhook did not release ${nameOf(incoming)}; run "confighash doctor"`,
        );
      }
      return { kind, namespace, name };
    },
    { concurrency: 8 },
  );
  client.close();

  if (options.output === 'json') process.stdout.write(formatJson({ items }));
  else if (items.length === 0)
    process.stderr.write(`No roll is halted in ${scope ?? 'any namespace'}.\n`);
  else
    process.stdout.write(
      formatTable(items.map((item) => [item.namespace, nameOf(item), 'released'])),
    );
}
