import type { Command } from 'commander';
import pMap, { pMapSkip } from 'p-map';
import { UserError } from '../base/errors.js';
import { RECORD, REFUSED } from '../base/names.js';
import { podOwnerOf } from '../kinds/workload-ref.js';
import { nameOf, parseTarget } from '../kinds/names.js';
import { identityOf } from '../kinds/workload.js';
import { Inspector } from '../operations/inspector.js';
import { WorkloadClient } from '../kube/workloads.js';
import { refusedIds } from '../pinning/refusal.js';
import { parseRecord } from '../stamping/record/record.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { connect, requireNamespace } from './connect.js';
import { addInspectOptions, selectorOption, type InspectOptions } from './options.js';
import { formatTable, isData, print } from './output.js';
import { learnKinds } from './targets.js';

export function register(program: Command): void {
  addInspectOptions(program.command('release'), 'name')
    .description('let rolls go on that a failed rollout, a rollback or the flap breaker holds back')
    .argument(
      '[kind/name...]',
      'workloads, or sources whose consumers to release (default: all that a failure holds back)',
    )
    .option('-A, --all-namespaces', 'look in every namespace')
    .addOption(selectorOption('only the workloads with these labels'))
    .action(release);
}

async function release(targets: string[], options: InspectOptions): Promise<void> {
  await learnKinds(targets, options);
  const wanted = targets.map((target) => nameOf(parseTarget(target)));
  const { client, namespace } = connect(options);
  const inspector = await Inspector.open(client, options.confighashNamespace);
  const scope = options.allNamespaces ? undefined : namespace;
  const namesOf = ({ incoming, record, refusal }: WorkloadUpdate) => [
    nameOf(incoming),
    nameOf(podOwnerOf(incoming)),
    ...(record?.waiting?.sources ?? []),
    ...refusedIds(refusal),
  ];
  const isNamed = (update: WorkloadUpdate) => namesOf(update).some((name) => wanted.includes(name));
  // The flap breaker and a person's rollback are lifted only by name. A wait may be too new to be on record.
  const isHeldBack = async (update: WorkloadUpdate) => {
    if (update.record?.waiting?.reason === 'halted' || update.refusal?.failed)
      return wanted.length === 0 || isNamed(update);
    if (update.refusal && wanted.length === 0)
      process.stderr.write(
        `note: ${nameOf(update.incoming)} was rolled back by hand; name it to release it\n`,
      );
    if (update.refusal) return isNamed(update);
    const { live } = isNamed(update) ? await inspector.inspect(update) : {};
    return isNamed(update) && (live?.decision ?? update.record)?.waiting?.reason === 'flap';
  };
  const chosen = await pMap(
    await inspector.workloads(scope, options.selector),
    async (update) => ((await isHeldBack(update)) ? update : pMapSkip),
    { concurrency: 8 },
  );
  if (chosen.length === 0) await requireNamespace(client, scope);
  const unknown = wanted.find((name) => !chosen.some((update) => namesOf(update).includes(name)));
  if (unknown !== undefined) {
    throw new UserError(
      `no roll is halted for ${unknown}; "confighash status" shows what waits and why`,
    );
  }

  const workloads = new WorkloadClient(client, inspector.catalog);
  const releaseOne = async ({ incoming }: WorkloadUpdate) => {
    const { annotations } = await workloads.patch(incoming, { type: 'release' });
    const reason = parseRecord(annotations[RECORD])?.waiting?.reason;
    if (reason !== 'halted' && reason !== 'flap' && !(REFUSED in annotations))
      return identityOf(incoming);
    throw new UserError(`the webhook did not release ${nameOf(incoming)}; run "confighash doctor"`);
  };
  const items = await pMap(chosen, releaseOne, { concurrency: 8 });
  client.close();

  if (items.length === 0 && !isData(options))
    process.stderr.write(`No roll is halted in ${scope ?? 'any namespace'}.\n`);
  print(options, {
    data: { items },
    objects: items,
    text: formatTable(items.map((item) => [item.namespace, nameOf(item), 'released'])),
  });
}
