import type { Command } from 'commander';
import { UserError } from '../base/errors.js';
import { nameOf } from '../kinds/names.js';
import { Inspector } from '../kube/inspector.js';
import { listRevisions } from '../kube/revisions.js';
import { describeChange, historyOf, type HistoryEntry } from '../reporting/history.js';
import { rolloutState, startOf } from '../reporting/rollout.js';
import { connect } from './connect.js';
import { addInspectOptions, type InspectOptions } from './options.js';
import { formatJson, formatTable } from './output.js';
import { workloadsAmong } from './targets.js';

export function register(program: Command): void {
  addInspectOptions(program.command('history'))
    .description(
      "show a workload's revisions: what changed in each, who changed it and how it went",
    )
    .argument('<kind/name...>', 'a workload, such as deploy/web')
    .action(history);
}

async function history(args: string[], options: InspectOptions): Promise<void> {
  const { client, namespace } = connect(options);
  const [address, another] = workloadsAmong(args, namespace);
  if (!address || another) throw new UserError('name one workload, such as deploy/web');
  const inspector = await Inspector.open(client, options.confighashNamespace);
  const { write, selector } = await inspector.workload(address);
  const retained = await listRevisions(client, write, selector);
  client.close();

  const { incoming, record, settings } = write;
  const newest = retained.at(-1);
  // A paused Deployment has no revision for its pod template yet.
  const isCurrent =
    newest?.template === JSON.stringify(write.templateOf(incoming)) &&
    newest.stamp === Object.values(write.stampsOn(incoming))[0];
  if (isCurrent) Object.assign(newest, { record, isOutdated: false });
  const rollout = rolloutState(incoming, startOf(record), settings.rolloutTimeout, Date.now());
  const items = historyOf(retained, namespace, isCurrent ? rollout : undefined);

  if (options.output === 'json') process.stdout.write(formatJson({ ...address, items }));
  else if (items.length === 0)
    process.stderr.write(`Kubernetes keeps no revision of ${nameOf(address)}.\n`);
  else
    process.stdout.write(
      formatTable([['REVISION', 'TIME', 'CAUSE', 'OUTCOME', 'CHANGES'], ...items.flatMap(rowsOf)]),
    );
}

/** One row for each thing that changed. */
function rowsOf({
  revision,
  time,
  cause,
  outcome,
  sources,
  manager,
  images,
}: HistoryEntry): string[][] {
  const template = [
    'pod template',
    images.length > 0 && `(${images.join(', ')})`,
    manager && `by ${manager}`,
  ];
  const isEdited = cause !== 'config' && cause !== 'unknown';
  const [first = '', ...rest] = [
    ...sources.map(describeChange),
    ...(isEdited ? [template.filter(Boolean).join(' ')] : []),
  ];
  return [
    [String(revision), time, cause, outcome ?? '-', first],
    ...rest.map((change) => ['', '', '', '', change]),
  ];
}
