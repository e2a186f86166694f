import type { Command } from 'commander';
import { examine } from '../doctor/checks.js';
import type { Finding } from '../doctor/finding.js';
import { Installation } from '../doctor/installation.js';
import { requireNamespace } from '../operations/namespaces.js';
import { connect } from './connect.js';
import { addInspectOptions, type ClusterOptions, type InspectOptions } from './options.js';
import { print } from './output.js';

export function register(program: Command): void {
  const command = addInspectOptions(program.command('doctor'))
    .description('check an installation, and say how to fix what is wrong')
    .action(doctor);
  for (const option of command.options.filter(({ long }) => long === '--namespace')) {
    option.description = 'try the webhook and look at workloads only here (default: everywhere)';
  }
}

async function doctor(options: InspectOptions): Promise<void> {
  const { client } = connect(options);
  const installation = await Installation.open(
    client,
    options.namespace,
    options.confighashNamespace,
  );
  await requireNamespace(client, options.namespace);
  const items = (await examine(installation)).map((item) => ({
    ...item,
    fix: item.fix && inSameCluster(item.fix, options),
  }));
  client.close();

  const rows = items.flatMap(({ check, status, message, fix }) => [
    [check, status, message],
    ...(fix === undefined ? [] : [['', '', `fix: ${fix}`]]),
  ]);
  print(options, { data: { items }, table: [['CHECK', 'STATUS', 'DETAIL'], ...rows] });
  const has = (status: Finding['status']) => items.some((item) => item.status === status);
  if (has('failed')) process.exitCode = 1;
  else if (has('unknown')) process.exitCode = 2;
}

/** Adds `--kubeconfig` and `--context` to each kubectl command, so it reaches the same cluster. */
function inSameCluster(fix: string, { kubeconfig, context }: ClusterOptions): string {
  const quoted = (text: string) =>
    /^[\w./:@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
  const flags = Object.entries({ kubeconfig, context }).flatMap(([name, value]) =>
    value === undefined ? [] : ` --${name}=${quoted(value)}`,
  );
  return fix.replace(/\bkubectl(?= )/g, () => `kubectl${flags.join('')}`);
}
