import { compare } from '../../drift/compare.js';
import { messageOf, UserError } from '../../support/errors.js';
import { mapLimited } from '../../support/limit.js';
import { connect } from '../connect.js';
import type { DiffFlags } from '../diff.js';
import { readManifests, type Manifest } from '../manifests/read.js';
import { formatJson, printable } from '../output.js';
import { LiveObjects } from './live.js';
import { formatReport, type Item } from './report.js';

const PARALLEL_READS = 12;

export async function diff(flags: DiffFlags): Promise<void> {
  const manifests = await readManifests(flags.filename, flags);
  const { client, namespace } = connect(flags);
  const cluster = new LiveObjects(client, manifests, namespace, flags.namespace !== undefined);
  try {
    const items = await mapLimited(manifests, PARALLEL_READS, (manifest) =>
      check(manifest, cluster, flags).catch((error: unknown) => {
        throw new UserError(`${manifest.origin}: ${messageOf(error)}`);
      }),
    );
    const coloured = process.stdout.isTTY && process.stdout.hasColors();
    const text = flags.output === 'json' ? formatJson({ items }) : formatReport(items, coloured);
    process.exitCode = items.every(({ state }) => state === 'synced') ? 0 : 1;
    process.stdout.write(text);
  } finally {
    client.close();
  }
}

async function check({ object }: Manifest, cluster: LiveObjects, flags: DiffFlags): Promise<Item> {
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
