import type { Command } from 'commander';
import { UserError } from '../base/errors.js';
import { findInstallation } from '../kube/installation.js';
import { contextFromWebhook } from '../operations/context.js';
import { VERSION } from '../support/version.js';
import { connect } from './connect.js';
import { addInspectOptions, type InspectOptions } from './options.js';
import { formatTable, note, print } from './output.js';

export function register(program: Command): void {
  addInspectOptions(program.command('version'))
    .description('show the version of this command and of the server')
    .option('--client', 'do not ask the cluster')
    .action(version);
}

async function version(options: InspectOptions & { client?: boolean }): Promise<void> {
  const show = (server?: string) =>
    print(options, {
      data: { client: VERSION, server },
      text: formatTable([['Client:', VERSION], ...(server ? [['Server:', server]] : [])]),
    });
  let server: string | undefined;
  try {
    if (options.client) return;
    const { client, namespace } = connect(options);
    const found = await findInstallation(client, options.confighashNamespace);
    if (!found.published && !found.isForbidden)
      throw new UserError(
        `the server's version is unknown, since there is no Lease of confighash in ${found.namespace}`,
      );
    server = (found.published ?? (await contextFromWebhook(client, namespace)))?.version;
    if (server === undefined)
      note(
        `the server's version is unknown, since you may not read its Lease, and its webhook gave no answer in ${namespace}`,
      );
  } finally {
    show(server);
  }
}
