import type { Command } from 'commander';
import { flag, namespaceName, objectName, outputOption } from './options.js';

export interface HashOptions {
  server: string;
  tokenFile?: string;
  caFile?: string;
  namespace?: string;
  watch?: boolean;
  output: 'table' | 'json';
}

export function registerHash(program: Command): void {
  program
    .command('hash')
    .description('ask the hash API for the hash of a cluster, ConfigMap, Secret or workload')
    .argument('<kind>', 'cluster, configmap, secret, deployment, statefulset or daemonset')
    .argument('[name]', 'one object (default: every cluster or workload)', objectName)
    .addOption(flag('--server <url>', 'the https:// address of the API').makeOptionMandatory())
    .addOption(flag('--token-file <file>', 'a bearer token, in place of $CONFIGHASH_TOKEN'))
    .addOption(flag('--ca-file <file>', "the CA of the server's certificate, in PEM"))
    .option(
      '-n, --namespace <name>',
      'the namespace (default: all for a list of clusters, else "default")',
      namespaceName,
    )
    .option('-w, --watch', 'print the current state, then each change')
    .addOption(outputOption())
    .action(async (kind: string, name: string | undefined, options: HashOptions) =>
      (await import('./hash/run.js')).hash(kind, name, options),
    );
}
