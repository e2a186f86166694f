import type { Command } from 'commander';
import { examine } from '../doctor/checks.js';
import type { Finding } from '../doctor/finding.js';
import { Installation } from '../doctor/installation.js';
import { connect } from './connect.js';
import { addInspectOptions, type InspectOptions } from './options.js';
import { formatJson, formatTable } from './output.js';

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
  const items = await examine(installation);
  client.close();

  const rows = items.flatMap(({ check, status, message, fix }) => [
    [check, status, message],
    ...(fix === undefined ? [] : [['', '', `fix: ${fix}`]]),
  ]);
  process.stdout.write(
    options.output === 'json'
      ? formatJson({ items })
      : formatTable([['CHECK', 'STATUS', 'DETAIL'], ...rows]),
  );
  const has = (status: Finding['status']) => items.some((item) => item.status === status);
  if (has('failed')) process.exitCode = 1;
  else if (has('unknown')) process.exitCode = 2;
}
