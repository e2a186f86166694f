import type { Command } from 'commander';
import { UserError } from '../base/errors.js';
import { findInstallation } from '../kube/installation.js';
import { VERSION } from '../support/version.js';
import { connect } from './connect.js';
import { addInspectOptions, type InspectOptions } from './options.js';
import { formatTable, print } from './output.js';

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
    const { client } = connect(options);
    const { namespace, published } = await findInstallation(client, options.confighashNamespace);
    if (!published)
      throw new UserError(
        `the server's version is unknown, since there is no Lease of confighash in ${namespace} that you may read`,
      );
    server = published.version;
  } finally {
    show(server);
  }
}
