import type { Command } from 'commander';
import { nameOf } from '../kinds/names.js';
import { DIFF_STATES, diffManifests, type DiffItem } from '../operations/diff.js';
import { LiveObjects } from '../operations/live-objects.js';
import { connect } from './connect.js';
import {
  addFileOptions,
  addPruneOptions,
  orphansOf,
  readManifests,
  type PruneOptions,
} from './input.js';
import { formatComment } from './markdown.js';
import { addClusterOptions, addOutputOptions, listOf, type OutputOptions } from './options.js';
import { collectNotes, painted, print, printable, warn } from './output.js';

interface DiffFlags extends PruneOptions, OutputOptions {
  ignoreManager?: string[];
  trustHash?: boolean;
}

export function register(program: Command): void {
  addOutputOptions(
    addClusterOptions(addPruneOptions(addFileOptions(program.command('diff')))),
    'name',
    'markdown',
  )
    .description('compare manifests with the cluster, reading only; exits 1 if any differ')
    .option(
      '--ignore-manager <names>',
      "forgive these managers' changes while the manifest is unchanged; repeatable",
      (text: string, earlier: string[] | undefined) => [
        ...(earlier ?? []),
        ...listOf(String)(text),
      ],
    )
    .option('--trust-hash', 'take an object with an equal manifest hash as synced')
    .action(diff);
}

async function diff(flags: DiffFlags): Promise<void> {
  const { manifests, all } = await readManifests(flags);
  const { client, namespace } = connect(flags);
  const cluster = new LiveObjects(client, all, namespace, flags.namespace !== undefined);
  const { fieldManager, ignoreManager: ignoreManagers, trustHash } = flags;
  const { notes, addNote, addWarning } = collectNotes();
  const items = await diffManifests(
    manifests,
    cluster,
    { fieldManager, ignoreManagers, trustHash },
    { warn, note: addNote },
  );
  const orphans = await orphansOf(client, all, namespace, flags, addWarning);
  for (const { kind, namespace: where, name } of orphans ?? [])
    items.push({ kind, namespace: where, name, state: 'orphaned', paths: [] });
  const differing = items.filter(({ state }) => state !== 'synced');
  const rows = differing.map((item) => [
    item.state,
    item.namespace,
    nameOf(item),
    item.paths.join(', '),
  ]);
  const markdown = () =>
    formatComment(
      'confighash diff',
      countStates(items),
      [['STATE', 'NAMESPACE', 'OBJECT', 'PATHS'], ...rows],
      notes,
    );
  process.exitCode = differing.length > 0 ? 1 : 0;
  print(flags, {
    data: { items, notes: notes.length > 0 ? notes : undefined },
    objects: differing,
    markdown,
    text: formatReport(items),
  });
}

const STATE_WIDTH = 10;

function countStates(items: readonly DiffItem[]): string {
  const counts = DIFF_STATES.map(
    (state) => [items.filter((item) => item.state === state).length, state] as const,
  );
  return counts.flatMap(([count, state]) => (count > 0 ? `${count} ${state}` : [])).join(', ');
}

/** A line for each object that differs, its paths below it, and a count of each state. */
export function formatReport(
  items: readonly DiffItem[],
  stream?: Partial<NodeJS.WriteStream>,
): string {
  const differing = items.filter(({ state }) => state !== 'synced');
  const lines = differing.flatMap(({ state, kind, namespace, name, paths }) => [
    painted(state, stream) +
      ' '.repeat(STATE_WIDTH - state.length) +
      printable(`${kind} ${namespace}${namespace && '/'}${name}`),
    ...paths.map((path) => ' '.repeat(STATE_WIDTH + 2) + printable(path)),
  ]);
  return [...lines, ...(lines.length > 0 ? [''] : []), countStates(items), ''].join('\n');
}
