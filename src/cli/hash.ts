import type { Command } from 'commander';
import { HashClient, type Query } from '../api/client.js';
import type { CredentialOptions } from '../api/credentials.js';
import { routeName } from '../api/routes.js';
import type { Cluster, Item, WorkloadHash } from '../api/schemas.js';
import { UserError } from '../base/errors.js';
import { isObjectName } from '../base/names.js';
import { kindNamed, rowOf } from '../kinds/names.js';
import { isWorkloadKind, workloadRow } from '../kinds/table.js';
import { CSI } from '../sources/kinds.js';
import {
  addClusterOptions,
  addOutputOptions,
  flag,
  objectName,
  type InspectOptions,
} from './options.js';
import { formatStreamed, isData, note, print, streamingTable } from './output.js';
import { learnKinds } from './targets.js';

interface HashOptions extends CredentialOptions, InspectOptions {
  watch?: boolean;
}

const CHOICES = 'cluster, configmap, secret, deployment, statefulset or daemonset';

export function register(program: Command): void {
  addOutputOptions(addClusterOptions(program.command('hash')))
    .description('ask the hash API for the hash of a cluster, ConfigMap, Secret or workload')
    .argument('<kind>', `${CHOICES}; or KIND/NAME, such as deploy/web`)
    .argument('[name]', 'one object (default: every cluster or workload)', objectName)
    .addOption(flag('--server <url>', 'the https:// address of the API').makeOptionMandatory())
    .addOption(
      flag(
        '--token-file <file>',
        "a bearer token, in place of $CONFIGHASH_TOKEN or the kubeconfig's",
      ),
    )
    .addOption(flag('--ca-file <file>', "the CA of the server's certificate, in PEM"))
    .option('-A, --all-namespaces', 'list every namespace, as a list of clusters does without -n')
    .option('-l, --selector <labels>', 'list only objects with these labels')
    .option('-w, --watch', 'print the current state, then each change')
    .action(hash);
}

const headingsOf = (kind: View) => ['NAMESPACE', 'NAME', ...kind.headings];
const cellsOf = (kind: View, item: Item) =>
  [item.namespace, item.name, ...kind.cells(item)].map((cell) => cell ?? '-');

function readTarget(target: string, second: string | undefined, options: HashOptions) {
  const [type = '', name = second, ...rest] = target.split('/');
  const kind = viewOf(type);
  const { resource, listable } = kind;
  if (name !== undefined && (!isObjectName(name) || rest.length > 0 || name !== (second ?? name))) {
    throw new UserError(`"${target}" is not KIND/NAME, such as deploy/web`);
  }
  if (!listable && (name === undefined || options.watch)) {
    throw new UserError(`${resource} cannot be listed or watched; ask for one by name`);
  }
  if (name !== undefined && (options.allNamespaces ?? options.selector)) {
    throw new UserError('-A and -l are for lists; leave out the name');
  }
  return { kind, name };
}

async function hash(target: string, second: string | undefined, options: HashOptions) {
  if (!/^clusters?\b/i.test(target)) await learnKinds([target], options);
  const { kind, name } = readTarget(target, second, options);
  const { resource } = kind;
  const client = await HashClient.open(options);
  const spansCluster = resource === 'clusters' && name === undefined;
  const namespace = options.allNamespaces
    ? undefined
    : (options.namespace ?? (spansCluster ? undefined : client.namespace));
  const path = `/v1/${namespace === undefined ? '' : `namespaces/${namespace}/`}${resource}`;
  const query = { path, labelSelector: options.selector };
  if (options.watch) return follow(client, query, kind, name, options);
  const answer =
    name === undefined ? await client.list(query) : await client.item(`${path}/${name}`);
  const items = [answer].flat();
  if (items.length === 0 && !isData(options))
    process.stderr.write(`No ${resource} in ${namespace ?? 'any namespace'}.\n`);
  print(options, {
    data: Array.isArray(answer) ? { items } : answer,
    table: [headingsOf(kind), ...items.map((item) => cellsOf(kind, item))],
  });
}

/** Prints one line an event. */
async function follow(
  client: HashClient,
  query: Query,
  kind: View,
  name: string | undefined,
  options: HashOptions,
): Promise<void> {
  const format = streamingTable(['EVENT   ', ...headingsOf(kind)], options);
  const onBreak = (cause: string) => note(`${cause}; reconnecting`);
  for await (const event of client.watch(query, onBreak)) {
    if (name !== undefined && event.object.name !== name) continue;
    process.stdout.write(
      isData(options)
        ? formatStreamed(event, options)
        : format([[event.type, ...cellsOf(kind, event.object)]]),
    );
  }
}

/** How the items of one resource are asked for and printed. */
interface View {
  resource: string;
  listable: boolean;
  /** The table's columns after NAMESPACE and NAME. */
  headings: string[];
  cells: (item: Item) => (string | undefined)[];
}

const cluster = {
  listable: true,
  headings: ['FORMAT', 'CONFIG-HASH', 'SCOPE-HASH', 'SERVER'],
  cells(item: Item) {
    const { format, configHash, scopeHash, server, error } = item as Cluster;
    return [format, configHash, scopeHash, error === undefined ? server : `error: ${error}`];
  },
};

const config = {
  listable: false,
  headings: ['CONFIG-HASH'],
  cells: (item: Item) => [item.configHash],
};

const workload = {
  listable: true,
  headings: ['CONFIG-HASH', 'STATE', 'SOURCES', 'PODS', 'STALE', 'ROLLOUT'],
  cells(item: Item) {
    const { configHash, state, sources, pods, rollout } = item as WorkloadHash;
    const named = sources.map((source) => {
      const id = [source.kind, source.namespace, source.name].filter(Boolean).join('/');
      return source.state === 'current' ? id : `${id} (${source.state})`;
    });
    return [
      configHash,
      state,
      named.join(', ') || undefined,
      pods && String(pods.total),
      pods && String(pods.stale),
      rollout,
    ];
  },
};

function viewOf(text: string): View {
  if (/^clusters?$/i.test(text)) return { ...cluster, resource: 'clusters' };
  const kind = kindNamed(text);
  if (!kind || kind === CSI)
    throw new UserError(`"${text}" is not ${CHOICES}, nor a kind that confighash is turned on for`);
  return isWorkloadKind(kind)
    ? { ...workload, resource: routeName(workloadRow(kind)) }
    : { ...config, resource: rowOf(kind).resource };
}
