import type { Command } from 'commander';
import { InvalidArgumentError } from 'commander';
import { nameOf, parseTarget } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import { hasNamespace } from '../operations/namespaces.js';
import type { Orphan } from '../operations/orphans.js';
import { isPlanned, Planner } from '../operations/plan/planner.js';
import { listSome, withKeys } from '../reporting/lists.js';
import { hasEffect, type PlanItem } from '../operations/plan/item.js';
import { noteUnverified, openInspector } from './connect.js';
import {
  addFileOptions,
  addPruneOptions,
  addressIn,
  orphansOf,
  readChange,
  type PruneOptions,
} from './input.js';
import { formatComment } from './markdown.js';
import { addInspectOptions, listOf, oneOf, type InspectOptions } from './options.js';
import { collectNotes, print } from './output.js';
import { describeUnjudged } from './unjudged.js';

interface PlanOptions extends InspectOptions, PruneOptions {
  failOn?: string[];
  provided?: string[];
}

const EFFECTS = ['missing', 'roll', 'wait', 'create', 'delete', 'run'] as const;
const FAIL_ON = [...EFFECTS, 'refused'];

function sourceName(text: string): string {
  const { kind, name } = parseTarget(text);
  if (isWorkloadKind(kind)) throw new InvalidArgumentError('Use secret/NAME or configmap/NAME.');
  return nameOf({ kind, name });
}

export function register(program: Command): void {
  addInspectOptions(addPruneOptions(addFileOptions(program.command('plan'))), 'name', 'markdown')
    .description('show what applying these manifests would roll or break, reading only')
    .option(
      '--fail-on <effects>',
      `exit 1 for any of: ${FAIL_ON.join(', ')}`,
      listOf(oneOf(FAIL_ON)),
    )
    .option(
      '--provided <sources>',
      'sources that something makes later, and that are never missing, such as secret/db',
      listOf(sourceName),
    )
    .action(plan);
}

async function plan(options: PlanOptions): Promise<void> {
  const { notes, addNote: note, addWarning: warn } = collectNotes();
  const { manifests, all } = await readChange(options, note);
  const { inspector, namespace: fallback } = await openInspector(options);
  const relevant = manifests
    .filter(({ object }) => isPlanned(object))
    .map((each) => ({ ...each, ...addressIn(each, fallback, options.namespace) }));
  const skipped = manifests.map(({ object }) => object).filter((object) => !isPlanned(object));
  for (const text of describeUnjudged(skipped)) note(text);
  const isCreated = all.some(
    ({ object }) => object.kind === 'Namespace' && object.metadata.name === fallback,
  );
  // In a misspelt namespace all would be new, and nothing would roll.
  const isUsed = relevant.some(({ namespace }) => namespace === fallback);
  if (isUsed && !isCreated && !(await hasNamespace(inspector.client, fallback)))
    warn(`there is no namespace ${fallback}, so all of it would be new`);
  const pruned = await orphansOf(inspector.client, all, fallback, options, warn);
  const [orphans, provided] = [pruned ?? [], new Set(options.provided)];
  const { fieldManager } = options;
  const leftOut: string[] = [];
  const leaveOut = (what: string) => {
    leftOut.push(what);
    warn(`the plan leaves out ${what}`);
  };
  const change = { manifests: relevant, orphans, provided, fieldManager, warn, note, leaveOut };
  const items = await new Planner(inspector, change).plan();
  noteUnverified(inspector);

  const table = tableOf(items, options.output === 'wide');
  const summary = summarize(items, orphans) + (leftOut.length > 0 ? ' This plan is partial.' : '');
  const markdown = () => formatComment('confighash plan', summary, table, notes);
  print(options, {
    data: { items, pruned, notes, partial: leftOut.length > 0 || undefined },
    objects: items,
    markdown,
    table,
  });
  if (['table', 'wide'].includes(options.output) && (options.headers || items.length === 0))
    process.stdout.write(`${items.length > 0 ? '\n' : ''}${summary}\n`);
  if (items.some((item) => options.failOn?.some((effect) => hasEffect(item, effect))))
    process.exitCode = 1;
}

/** Where any workload has an order, a column shows it, and the rows of each namespace are in that order. */
function tableOf(items: PlanItem[], isWide: boolean): string[][] {
  const headings = ['NAMESPACE', 'WORKLOAD', 'EFFECT', 'PODS', 'CHANGES', 'REASON'];
  if (!items.some(({ order }) => order))
    return [headings, ...items.map((item) => rowOf(item, isWide))];
  const rows = items
    .toSorted((a, b) => a.namespace.localeCompare(b.namespace) || (a.order ?? 0) - (b.order ?? 0))
    .map((item) => {
      const order = item.cause === 'config' ? String(item.order ?? 0) : '-';
      return rowOf(item, isWide).toSpliced(3, 0, order);
    });
  return [headings.toSpliced(3, 0, 'ORDER'), ...rows];
}

function rowOf(
  { effect, pods, sources, paths = [], reason, pinned, ...item }: PlanItem,
  isWide: boolean,
): string[] {
  const fields = paths.map((path) => path.replace(/^.*?template\.(?:spec\.)?/, ''));
  const template =
    paths.length > 0 ? `pod template (${isWide ? fields.join(', ') : listSome(fields)})` : [];
  const changes = [...sources.map((each) => withKeys(nameOf(each), each.keys)), template].flat();
  const reasons = [reason, pinned && 'pinned, so old pods keep the old config'];
  return [
    item.namespace,
    nameOf(item),
    effect,
    String(pods),
    changes.join(', '),
    reasons.filter(Boolean).join('; '),
  ];
}

/** Such as `2 workloads would roll (5 pods). 1 workload could not start (2 pods).` */
function summarize(items: PlanItem[], orphans: Orphan[]): string {
  const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? '' : 's'}`;
  const verbs = {
    missing: 'could not start',
    roll: 'would roll',
    wait: 'would wait',
    create: 'would be created',
    delete: 'would be deleted',
    run: 'would run a Job',
  };
  const sentence = (those: PlanItem[], verb: string) => {
    const pods = those.reduce((sum, item) => sum + item.pods, 0);
    return those.length > 0
      ? [
          `${counted(those.length, 'workload')} ${verb}${pods > 0 ? ` (${counted(pods, 'pod')})` : ''}.`,
        ]
      : [];
  };
  const sentences = EFFECTS.flatMap((effect) => {
    const those = items.filter((item) => item.effect === effect);
    return [
      ...sentence(
        those.filter(({ uncertain }) => !uncertain),
        verbs[effect],
      ),
      ...sentence(
        those.filter(({ uncertain }) => uncertain),
        verbs[effect].replace('would', 'may'),
      ),
    ];
  });
  if (!items.some(({ cause }) => cause)) sentences.push('No workload would roll.');
  if (orphans.length > 0) sentences.push(`${counted(orphans.length, 'object')} would be pruned.`);
  return sentences.join(' ');
}
