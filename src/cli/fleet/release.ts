import { sendEmptyPatch } from '../../kube/workloads.js';
import { RECORD } from '../../stamping/names.js';
import { parseRecord } from '../../stamping/record.js';
import type { Write } from '../../stamping/write.js';
import { UserError } from '../../support/errors.js';
import { mapLimited } from '../../support/limit.js';
import { formatJson, formatTable } from '../output.js';
import { Fleet } from './fleet.js';
import type { FleetOptions } from './options.js';
import { nameOf, parseTarget } from './target.js';

export async function release(targets: string[], options: FleetOptions): Promise<void> {
  const wanted = targets.map((target) => nameOf(parseTarget(target)));
  const fleet = await Fleet.open(options);
  const scope = options.allNamespaces ? undefined : fleet.namespace;
  const halted = (await fleet.workloads(scope)).filter(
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
  const items = await mapLimited(chosen, 8, async ({ incoming }) => {
    const { kind, namespace, name } = incoming;
    const { metadata } = await sendEmptyPatch(fleet.client, incoming, { type: 'release' });
    if (parseRecord(metadata?.annotations?.[RECORD])?.waiting?.reason === 'halted') {
      throw new UserError(
        `the webhook did not release ${nameOf(incoming)}; run "confighash doctor"`,
      );
    }
    return { kind, namespace, name };
  });
  fleet.close();

  if (options.output === 'json') process.stdout.write(formatJson({ items }));
  else if (items.length === 0)
    process.stderr.write(`No roll is halted in ${scope ?? 'any namespace'}.\n`);
  else
    process.stdout.write(
      formatTable(items.map((item) => [item.namespace, nameOf(item), 'released'])),
    );
}
