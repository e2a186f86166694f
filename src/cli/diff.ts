import type { Command } from 'commander';
import pMap from 'p-map';
import { messageOf, UserError } from '../base/errors.js';
import { compare, type Verdict } from '../drift/compare.js';
import { nameOf } from '../kinds/names.js';
import { LiveObjects } from '../operations/live-objects.js';
import type { Manifest } from '../manifests/objects.js';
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
import { painted, print, printable, warn } from './output.js';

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

const PARALLEL_READS = 6;

async function diff(flags: DiffFlags): Promise<void> {
  const { manifests, all } = await readManifests(flags);
  const { client, namespace } = connect(flags);
  const cluster = new LiveObjects(client, all, namespace, flags.namespace !== undefined);
  try {
    const items: DiffItem[] = await pMap(
      manifests,
      (manifest) =>
        check(manifest, cluster, flags).catch((error: unknown) => {
          throw new UserError(`${manifest.origin}: ${messageOf(error)}`);
        }),
      { concurrency: PARALLEL_READS },
    );
    for (const { kind, namespace: where, name } of await orphansOf(client, all, namespace, flags))
      items.push({ kind, namespace: where, name, state: 'orphaned', paths: [] });
    const differing = items.filter(({ state }) => state !== 'synced');
    const rows = differing.map((item) => [
      item.state,
      item.namespace,
      nameOf(item),
      item.paths.join(', '),
    ]);
    const markdown = () =>
      formatComment('confighash diff', countStates(items), [
        ['STATE', 'NAMESPACE', 'OBJECT', 'PATHS'],
        ...rows,
      ]);
    process.exitCode = differing.length > 0 ? 1 : 0;
    print(flags, { data: { items }, objects: differing, markdown, text: formatReport(items) });
  } finally {
    client.close();
  }
}

async function check(
  { object }: Manifest,
  cluster: LiveObjects,
  flags: DiffFlags,
): Promise<DiffItem> {
  const { kind } = object;
  const { name, namespace, live } = await cluster.read(object);
  const verdict = compare(object, live, {
    openapi: live ? await cluster.openapi(object) : {},
    fieldManager: flags.fieldManager,
    ignoreManagers: flags.ignoreManager,
    trustHash: flags.trustHash,
    warn: (text) => warn(`${kind} ${name}: ${text}`),
  });
  return { kind, namespace, name, ...verdict };
}

interface DiffItem extends Omit<Verdict, 'state'> {
  state: (typeof STATES)[number];
  kind: string;
  namespace: string;
  name: string;
}

const STATES = ['synced', 'missing', 'outdated', 'drifted', 'orphaned'] as const;
const STATE_WIDTH = 10;

function countStates(items: readonly DiffItem[]): string {
  const counts = STATES.map(
    (state) => [items.filter((item) => item.state === state).length, state] as const,
  );
  return counts.flatMap(([count, state]) => (count > 0 ? `${count} ${state}` : [])).join(', ');
}

/** A line for each object, its paths below it, and a count of each state. */
export function formatReport(
  items: readonly DiffItem[],
  stream?: Partial<NodeJS.WriteStream>,
): string {
  const lines = items.flatMap(({ state, kind, namespace, name, paths }) => [
    painted(state, stream) +
      ' '.repeat(STATE_WIDTH - state.length) +
      printable(`${kind} ${namespace}${namespace && '/'}${name}`),
    ...paths.map((path) => ' '.repeat(STATE_WIDTH + 2) + printable(path)),
  ]);
  return `${lines.join('\n')}\n\n${countStates(items)}\n`;
}
