import { Option, type Command } from 'commander';
import { UserError } from '../base/errors.js';
import { nameOf } from '../kinds/names.js';
import { isWorkloadKind, workloadKindOf, workloadRow } from '../kinds/table.js';
import { identityOf } from '../kinds/workload.js';
import { Inspector } from '../operations/inspector.js';
import { waitFor, type Target, type WaitItem } from '../operations/wait.js';
import { describeProgress, describeStalePods, statusJson } from '../reporting/status.js';
import { sourceKindOf } from '../sources/kinds.js';
import { connect } from './connect.js';
import { addFileOptions, addressIn, readManifests, type FileOptions } from './input.js';
import { addInspectOptions, duration, selectorOption, type InspectOptions } from './options.js';
import { isData, note, print, printable } from './output.js';
import { createProgress } from './progress.js';
import { learnKinds, parseTargets } from './targets.js';

interface WaitOptions extends InspectOptions, FileOptions {
  timeout: number;
  watchedOnly?: boolean;
}

/** The first of these that any workload has decides the message and the exit code. */
const ERRORS = [
  { result: 'failed', code: 1, text: 'the change cannot arrive' },
  { result: 'unknown', code: 2, text: 'cannot tell' },
  { result: 'waiting', code: 1, text: 'timed out' },
] as const;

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
  const named = await namedTargets(args, options, namespace);
  const inspector = await Inspector.open(client, options.confighashNamespace);
  const targets =
    named ??
    (await selectedTargets(inspector, options.allNamespaces ? undefined : namespace, options));
  const show = isData(options) ? undefined : createProgress(process.stdout);
  const lineOf = ({ status, source }: WaitItem) => {
    const where = status.namespace === namespace ? '' : ` in ${status.namespace}`;
    const through = source && targets.length > 1 ? `, for ${source}` : '';
    return `${nameOf(status)}${where}${through}: ${describeProgress(status)}`;
  };

  let items: WaitItem[] = [];
  const having = (result: WaitItem['result']) => items.filter((item) => item.result === result);
  const { watchedOnly } = options;
  for await (items of waitFor(inspector, targets, { deadline, watchedOnly, onRetry: note }))
    show?.([...items.filter(({ result }) => result !== 'done'), ...having('done')].map(lineOf));
  if (isData(options)) print(options, { data: { items: items.map(jsonOf) } });

  const error = ERRORS.find(({ result }) => having(result).length > 0);
  if (error) {
    const lines = ERRORS.flatMap(({ result }) => having(result)).flatMap((item) => {
      const stale = describeStalePods(item.status);
      return [`  ${lineOf(item)}`, ...(stale ? [`    ${stale}`] : [])];
    });
    process.stderr.write(
      [`error: ${error.text}`, ...lines].map((line) => `${printable(line)}\n`).join(''),
    );
    process.exitCode = error.code;
  } else if (!isData(options)) {
    process.stdout.write(
      items.length > 0 ? 'No stale pod is left.\n' : 'There is no reader to wait for.\n',
    );
  }
}

const jsonOf = ({ status, watched, keys, source, result }: WaitItem) => ({
  ...statusJson(status),
  watched,
  keys,
  source,
  done: result === 'done',
});

/** The targets of the arguments and files. Undefined if `-l` is to choose them in the cluster. */
async function namedTargets(
  args: string[],
  options: WaitOptions,
  namespace: string,
): Promise<Target[] | undefined> {
  const hasFiles = (options.filename ?? options.kustomize) !== undefined;
  if (options.selector !== undefined && !hasFiles && args.length === 0) return undefined;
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

async function selectedTargets(
  inspector: Inspector,
  scope: string | undefined,
  { selector }: WaitOptions,
): Promise<Target[]> {
  const updates = await inspector.workloads(scope, selector);
  if (updates.length === 0)
    throw new UserError(`no workload in ${scope ?? 'any namespace'} has the labels of -l`);
  return updates.map(({ incoming }) => identityOf(incoming));
}
