import type { Command } from 'commander';
import { examine, examineForUninstall, isInconclusive } from '../doctor/checks.js';
import { Installation } from '../doctor/installation.js';
import { requireNamespace } from '../operations/namespaces.js';
import { connect } from './connect.js';
import { addInspectOptions, type ClusterOptions, type InspectOptions } from './options.js';
import { print } from './output.js';

export function register(program: Command): void {
  const command = addInspectOptions(program.command('doctor'))
    .description('check an installation, and say how to fix what is wrong')
    .option('--uninstall', 'say what would break without confighash, and how to remove it')
    .action(doctor);
  for (const option of command.options.filter(({ long }) => long === '--namespace')) {
    option.description = 'try the webhook and look at workloads only here (default: everywhere)';
  }
}

async function doctor(options: InspectOptions & { uninstall?: boolean }): Promise<void> {
  const { client, namespace } = connect(options);
  const installation = await Installation.open(
    client,
    { scope: options.namespace, home: namespace },
    options.confighashNamespace,
  );
  await requireNamespace(client, options.namespace);
  const findings = await (options.uninstall ? examineForUninstall : examine)(installation);
  const items = findings.map((item) => ({
    ...item,
    fix: item.fix && inSameCluster(item.fix, options),
  }));

  const rows = items.flatMap(({ check, status, message, fix }) => [
    [check, status, message],
    ...(fix === undefined ? [] : [['', '', `fix: ${fix}`]]),
  ]);
  print(options, { data: { items }, table: [['CHECK', 'STATUS', 'DETAIL'], ...rows] });
  if (items.some(({ status }) => status === 'failed')) process.exitCode = 1;
  else if (items.some((item) => isInconclusive(installation, item))) process.exitCode = 2;
}

/** Adds the kubeconfig and context to each kubectl or Helm command, so it reaches this cluster. */
function inSameCluster(fix: string, { kubeconfig, context }: ClusterOptions): string {
  const quoted = (text: string) =>
    /^[\w./:@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
  const flags = (values: Record<string, string | undefined>) =>
    Object.entries(values)
      .flatMap(([name, value]) => (value === undefined ? [] : ` --${name}=${quoted(value)}`))
      .join('');
  // A ConfigMap or a namespace can be named kubectl too, so match only where a command starts.
  return fix
    .replace(/(?<=^|[:&|] )kubectl(?= )/g, () => `kubectl${flags({ kubeconfig, context })}`)
    .replace(/(?<=: )helm(?= )/, () => `helm${flags({ kubeconfig, 'kube-context': context })}`);
}
