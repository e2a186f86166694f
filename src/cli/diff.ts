import type { Command } from 'commander';
import pMap from 'p-map';
import { messageOf, UserError } from '../base/errors.js';
import { compare, type Verdict } from '../drift/compare.js';
import { LiveObjects } from '../kube/live-objects.js';
import type { Manifest } from '../manifests/objects.js';
import { connect } from './connect.js';
import { addFileOptions, readManifests, type FileOptions } from './input.js';
import { addClusterOptions, listOf, outputOption, type ClusterOptions } from './options.js';
import { formatJson, printable } from './output.js';

interface DiffFlags extends FileOptions, ClusterOptions {
  fieldManager: string;
  ignoreManager?: string[];
  trustHash?: boolean;
  output: 'table' | 'json';
}

export function register(program: Command): void {
  addClusterOptions(addFileOptions(program.command('diff')))
    .description('compare manifests with the cluster, reading only; exits 1 if any differ')
    .option('--field-manager <name>', 'the manager that applies the manifests', 'kubectl')
    .option(
      '--ignore-manager <names>',
      "forgive these managers' changes while the manifest is unchanged; repeatable",
      (text: string, earlier: string[] | undefined) => [
        ...(earlier ?? []),
        ...listOf(String)(text),
      ],
    )
    .option('--trust-hash', 'take an object with an equal manifest hash as synced')
    .addOption(outputOption())
    .action(diff);
}

const PARALLEL_READS = 6;

async function diff(flags: DiffFlags): Promise<void> {
  const manifests = await readManifests(flags);
  const { client, namespace } = connect(flags);
  const cluster = new LiveObjects(client, manifests, namespace, flags.namespace !== undefined);
  try {
    const items = await pMap(
      manifests,
      (manifest) =>
        check(manifest, cluster, flags).catch((error: unknown) => {
          throw new UserError(`${manifest.origin}: ${messageOf(error)}`);
        }),
      { concurrency: PARALLEL_READS },
    );
    const coloured = process.stdout.isTTY && process.stdout.hasColors();
    const text = flags.output === 'json' ? formatJson({ items }) : formatReport(items, coloured);
    process.exitCode = items.every(({ state }) => state === 'synced') ? 0 : 1;
    process.stdout.write(text);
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
    warn: (text) => process.stderr.write(`warning: ${printable(`${kind} ${name}: ${text}`)}\n`),
  });
  return { kind, namespace, name, ...verdict };
}

interface DiffItem extends Verdict {
  kind: string;
  namespace: string;
  name: string;
}

/** ANSI colours: green, cyan, yellow and red. */
const COLOURS = { synced: 32, missing: 36, outdated: 33, drifted: 31 };
const STATE_WIDTH = 10;

/** A line for each object, its paths below it, and a count of each state. */
export function formatReport(items: readonly DiffItem[], coloured: boolean): string {
  const paint = (state: DiffItem['state'], text: string) =>
    coloured ? `\x1b[${COLOURS[state]}m${text}\x1b[0m` : text;
  const lines = items.flatMap(({ state, kind, namespace, name, paths }) => [
    paint(state, state.padEnd(STATE_WIDTH)) +
      printable(`${kind} ${namespace}${namespace && '/'}${name}`),
    ...paths.map((path) => ' '.repeat(STATE_WIDTH + 2) + printable(path)),
  ]);
  const counts = Object.keys(COLOURS).flatMap((state) => {
    const { length } = items.filter((item) => item.state === state);
    return length > 0 ? `${length} ${state}` : [];
  });
  return `${lines.join('\n')}\n\n${counts.join(', ')}\n`;
}
