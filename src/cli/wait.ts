import { Option, type Command } from 'commander';
import { UserError } from '../base/errors.js';
import { nameOf } from '../kinds/names.js';
import { identityOf } from '../kinds/workload.js';
import { findCopies } from '../operations/copies.js';
import { Inspector } from '../operations/inspector.js';
import type { MakerStatus } from '../operations/makers.js';
import { waitFor, type Target, type WaitItem, type WaitState } from '../operations/wait.js';
import { describeProgress, describeStalePods, statusJson } from '../reporting/status.js';
import { connect } from './connect.js';
import { addFileOptions } from './input.js';
import { addInspectOptions, duration, selectorOption, type InspectOptions } from './options.js';
import { collectNotes, isData, note, print, printable } from './output.js';
import { createProgress } from './progress.js';
import { namedTargets, type TargetOptions } from './wait-targets.js';

interface WaitOptions extends InspectOptions, TargetOptions {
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
    .argument(
      '[kind/name...]',
      'workloads, sources or their makers, such as deploy/web, secret/db or externalsecret/db',
    )
    .addOption(
      new Option('--timeout <duration>', 'how long to wait; 0s looks once')
        .argParser(duration())
        .default(600_000, '10m'),
    )
    .addOption(
      selectorOption('the workloads with these labels; with -f, only the objects that have them'),
    )
    .option('-A, --all-namespaces', 'with a source or -l, look in every namespace')
    .option('--watched-only', 'leave out the readers that confighash does not roll')
    .action(wait);
}

async function wait(args: string[], options: WaitOptions): Promise<void> {
  const deadline = performance.now() + options.timeout;
  const { client, namespace } = connect(options);
  const { notes, addNote } = collectNotes();
  const named = await namedTargets(args, options, { client, namespace }, addNote);
  const inspector = await Inspector.open(client, { own: options.confighashNamespace, namespace });
  const targets = await targetsOf(inspector, named?.targets, namespace, options);
  const show = isData(options) ? undefined : createProgress(process.stdout);
  const located = (each: { kind: string; namespace: string; name: string }) =>
    nameOf(each) + (each.namespace === namespace ? '' : ` in ${each.namespace}`);
  const lineOf = ({ status, source, hidesPods }: WaitItem) => {
    const isOneOfSeveral = (named?.targets.length ?? 0) + (named?.makers.length ?? 0) > 1;
    const through = source && isOneOfSeveral ? `, for ${source}` : '';
    return `${located(status)}${through}: ${hidesPods ? 'it owns no pod' : describeProgress(status)}`;
  };
  const makerLine = (maker: MakerStatus) =>
    `${located(maker)}: ${maker.isSynced ? 'synced' : 'not synced'}${maker.reason ? ` (${maker.reason})` : ''}`;

  let state: WaitState = { makers: [], items: [] };
  const having = (result: WaitItem['result']) =>
    state.items.filter((item) => item.result === result);
  const { watchedOnly } = options;
  const waiting = { deadline, watchedOnly, makers: named?.makers, onRetry: note };
  for await (state of waitFor(inspector, targets, waiting)) {
    const items = [...state.items.filter(({ result }) => result !== 'done'), ...having('done')];
    show?.([...state.makers.map(makerLine), ...items.map(lineOf)]);
  }
  const { makers, items } = state;
  for (const maker of makers) {
    if (maker.isSynced && maker.caveat)
      addNote(`${located(maker)} counts as synced, but ${maker.caveat}`);
    if (!maker.source)
      addNote(`${located(maker)} makes no ConfigMap or Secret, so it has no readers to wait for`);
  }
  if (items.some(({ status }) => status.reloaded)) addNote(FILES_NOT_PROCESSES);
  if (isData(options))
    print(options, { data: { items: items.map(jsonOf), makers: makers.map(makerJson), notes } });

  const unsynced = makers.filter(({ isSynced }) => !isSynced);
  const error = ERRORS.find(
    ({ result }) => having(result).length > 0 || (result === 'waiting' && unsynced.length > 0),
  );
  if (error) {
    const blocks = [
      ...unsynced.map((maker) => [makerLine(maker), makerAdvice(maker)]),
      ...ERRORS.flatMap(({ result }) => having(result)).map((item) => [
        lineOf(item),
        item.hidesPods ? HIDDEN_PODS_ADVICE : describeStalePods(item.status),
      ]),
    ];
    const lines = blocks.flatMap(([line = '', detail]) => [
      `  ${line}`,
      ...(detail ? [`    ${detail}`] : []),
    ]);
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

const FILES_NOT_PROCESSES =
  'for a source that is reloaded in place, this has checked that the files must be new, and not that the processes have read them';

const HIDDEN_PODS_ADVICE =
  'other objects may own pods of it that are stale; next step: wait for its ConfigMaps and Secrets by name, without --watched-only';

const makerAdvice = ({ kind, namespace, name }: MakerStatus) =>
  `pods may still have the old values; next step: kubectl -n ${namespace} describe ${nameOf({ kind, name })}`;

const makerJson = ({ kind, namespace, name, source, isSynced, reason }: MakerStatus) => ({
  kind,
  namespace,
  name,
  source,
  synced: isSynced,
  reason,
});

const jsonOf = ({ status, watched, keys, source, result }: WaitItem) => ({
  ...statusJson(status),
  watched,
  keys,
  source,
  done: result === 'done',
});

/** What was named, with `-A` in every namespace, or else the workloads that `-l` selects. */
async function targetsOf(
  inspector: Inspector,
  named: Target[] | undefined,
  namespace: string,
  { selector, allNamespaces }: WaitOptions,
): Promise<Target[]> {
  if (named && !allNamespaces) return named;
  if (named) return (await Promise.all(named.map((each) => findCopies(inspector, each)))).flat();
  const scope = allNamespaces ? undefined : namespace;
  const updates = await inspector.workloads(scope, selector);
  if (updates.length === 0)
    throw new UserError(`no workload in ${scope ?? 'any namespace'} has the labels of -l`);
  return updates.map(({ incoming }) => identityOf(incoming));
}
