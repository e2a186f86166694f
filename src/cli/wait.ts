import { Option, type Command } from 'commander';
import { UserError } from '../base/errors.js';
import { nameOf } from '../kinds/names.js';
import { isWorkloadKind, workloadKindOf, workloadRow } from '../kinds/table.js';
import { identityOf } from '../kinds/workload.js';
import { KubeClient } from '../kube/client/client.js';
import { Gate, type Gated, type Target } from '../operations/gate.js';
import { Inspector } from '../operations/inspector.js';
import { describeArrival } from '../reporting/arrival.js';
import { sourceKindOf } from '../sources/kinds.js';
import { describeStale } from './arrivals.js';
import { connect } from './connect.js';
import { addFileOptions, addressIn, readManifests, type FileOptions } from './input.js';
import { addInspectOptions, duration, selectorOption, type InspectOptions } from './options.js';
import { isData, print, printable } from './output.js';
import { poll } from './poll.js';
import { createProgress } from './progress.js';
import { learnKinds, parseTargets } from './targets.js';

interface WaitOptions extends InspectOptions, FileOptions {
  timeout: number;
  watchedOnly?: boolean;
}

export function register(program: Command): void {
  addInspectOptions(addFileOptions(program.command('wait')))
    .description(
      'wait until every pod runs with the current config: exit 0 then, 1 if not, 2 if unknown',
    )
    .argument('[kind/name...]', 'workloads or sources, such as deploy/web or secret/db')
    .addOption(
      new Option('--timeout <duration>', 'how long to wait; 0s looks once')
        .argParser(duration())
        .default(600_000, '10m'),
    )
    .addOption(
      selectorOption('the workloads with these labels; with -f, only the objects that have them'),
    )
    .option('-A, --all-namespaces', 'with -l, look in every namespace')
    .option('--watched-only', 'leave out the readers that confighash does not roll')
    .action(wait);
}

async function wait(args: string[], options: WaitOptions): Promise<void> {
  const deadline = performance.now() + options.timeout;
  const { client, namespace } = connect(options);
  const targets = await targetsOf(args, options, namespace, client);
  const gate = new Gate(client, targets, options);
  const isJson = isData(options);
  const show = isJson ? undefined : createProgress(process.stdout);
  const lineOf = ({ arrival, source }: Gated) => {
    const where = arrival.namespace === namespace ? '' : ` in ${arrival.namespace}`;
    const through = source && targets.length > 1 ? `, for ${source}` : '';
    return `${nameOf(arrival)}${where}${through}: ${describeArrival(arrival)}`;
  };

  let all: Gated[] = [];
  const those = (outlook: Gated['outlook']) => all.filter((each) => each.outlook === outlook);
  for await (all of poll(() => gate.look(), deadline)) {
    show?.([...all.filter(({ outlook }) => outlook !== 'done'), ...those('done')].map(lineOf));
    if (those('waiting').length === 0 || those('failed').length + those('unknown').length > 0)
      break;
  }
  client.close();
  if (isJson)
    print(options, {
      data: {
        items: all.map(({ arrival, source, outlook }) => ({
          ...arrival,
          source,
          done: outlook === 'done',
        })),
      },
    });

  const ends = [
    { blockers: those('failed'), code: 1, text: 'the change cannot arrive' },
    { blockers: those('unknown'), code: 2, text: 'cannot tell' },
    { blockers: those('waiting'), code: 1, text: 'timed out' },
  ];
  const end = ends.find(({ blockers }) => blockers.length > 0);
  if (!end) {
    if (!isJson)
      process.stdout.write(
        all.length > 0 ? 'No stale pod is left.\n' : 'There is no reader to wait for.\n',
      );
    return;
  }
  const blockers = ends.flatMap((each) => each.blockers);
  const lines = blockers.flatMap((each) => [
    `  ${lineOf(each)}`,
    ...[describeStale(each.arrival) ?? []].flat().map((text) => `    ${text}`),
  ]);
  process.stderr.write(
    [`error: ${end.text}`, ...lines].map((line) => `${printable(line)}\n`).join(''),
  );
  process.exitCode = end.code;
}

async function targetsOf(
  args: string[],
  options: WaitOptions,
  namespace: string,
  client: KubeClient,
): Promise<Target[]> {
  const hasFiles = (options.filename ?? options.kustomize) !== undefined;
  if (options.selector !== undefined && !hasFiles && args.length === 0)
    return selected(client, options.allNamespaces ? undefined : namespace, options);
  if (options.allNamespaces ?? (options.selector !== undefined && !hasFiles))
    throw new UserError(
      '-A and -l choose workloads by themselves; use -l, and leave out the names',
    );
  const { manifests } = hasFiles ? await readManifests(options) : { manifests: [] };
  const custom = manifests
    .filter(({ object }) => object.apiVersion.includes('.') && object.spec)
    .map(({ object }) => `${object.kind}/`);
  await learnKinds([...args, ...custom], options);
  const declared = manifests.flatMap((manifest) => {
    const kind = workloadKindOf(manifest.object) ?? sourceKindOf(manifest.object);
    // A CronJob has no pod to wait for.
    return kind && !(isWorkloadKind(kind) && workloadRow(kind).action === 'run')
      ? { kind, ...addressIn(manifest, namespace, options.namespace) }
      : [];
  });
  const targets = [...parseTargets(args).map((target) => ({ ...target, namespace })), ...declared];
  if (targets.length > 0)
    return [
      ...new Map(targets.map((each) => [`${each.namespace} ${nameOf(each)}`, each])).values(),
    ];
  throw new UserError(
    hasFiles
      ? 'the input has no workload, ConfigMap or Secret'
      : 'name what to wait for, such as secret/db or deploy/web, or use -f',
  );
}

async function selected(
  client: KubeClient,
  scope: string | undefined,
  { confighashNamespace, selector }: WaitOptions,
): Promise<Target[]> {
  const updates = await (
    await Inspector.open(client, confighashNamespace)
  ).workloads(scope, selector);
  if (updates.length === 0)
    throw new UserError(`no workload in ${scope ?? 'any namespace'} has the labels of -l`);
  return updates.map(({ incoming }) => identityOf(incoming));
}
