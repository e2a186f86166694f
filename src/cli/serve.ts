import { InvalidArgumentError, type Command } from 'commander';
import { parseDuration } from '../base/duration.js';
import { isObjectName, PINNED, PINS, RECORD, STAMP } from '../base/names.js';
import { DEFAULT_SETTINGS, PEERS, type CustomKind, type Settings } from '../base/settings.js';
import { groupOf, kindFor, workloadRow } from '../kinds/table.js';
import { NOTIFY_FORMATS } from '../policy/spec.js';
import type { ServeOptions } from '../server/options.js';
import { keepHeapSmall } from '../support/heap.js';
import {
  annotationName,
  checked,
  duration,
  flag,
  integer,
  listOf,
  longDuration,
  namespaceName,
  objectName,
  oneOf,
  port,
} from './options.js';

function flapLimit(text: string): Settings['flapLimit'] {
  const [, rolls, period] = /^(\d{1,3})(?:\/(.+))?$/.exec(text) ?? [];
  const periodMs =
    period === undefined ? DEFAULT_SETTINGS.flapLimit.periodMs : parseDuration(period);
  if (rolls !== undefined && periodMs) return { rolls: Number(rolls), periodMs };
  throw new InvalidArgumentError('Use ROLLS or ROLLS/DURATION, such as 5/10m, or 0 for no limit.');
}

function stampName(text: string): string {
  if (text === RECORD) throw new InvalidArgumentError("That is the record's name.");
  if (text === PINS || text === PINNED) throw new InvalidArgumentError('Pinning uses that name.');
  return annotationName(text);
}

function truth(text: string): boolean {
  if (text === 'true' || text === 'false') return text === 'true';
  throw new InvalidArgumentError('Use true or false.');
}

/** A switch that takes an optional value, since commander reads CONFIGHASH_EVICT=false as true otherwise. */
const toggle = (name: string, description: string) =>
  flag(`${name} [boolean]`, description, truth, 'false').preset('true');

const dnsName = checked(isObjectName, 'lower-case DNS names, such as confighash.example.svc');

const hostPattern = checked(
  (text) => isObjectName(text.replaceAll('*', 'x')),
  'lower-case host names without a port, such as chat.example.com or *.example.com',
);

function lifetime(text: string): number {
  const ms = parseDuration(text);
  if (ms !== undefined && ms >= 30_000) return ms;
  throw new InvalidArgumentError('Use a duration from 30s to a year, such as 2160h.');
}

function customKind(text: string): CustomKind {
  const [, group = '', version, resource, path = 'spec.template'] =
    /^([^/]+)\/([a-z0-9]+)\/([-a-z0-9]+)(?:=(\w+(?:\.\w+)*))?$/.exec(text) ?? [];
  if (!version || !resource || !isObjectName(group))
    throw new InvalidArgumentError(
      'Use GROUP/VERSION/RESOURCE[=PATH], such as apps.kruise.io/v1alpha1/clonesets=spec.template.',
    );
  const custom = { apiVersion: `${group}/${version}`, resource, templatePath: path.split('.') };
  const known = kindFor(custom);
  if (known && workloadRow(known).setting !== 'workloadKinds')
    throw new InvalidArgumentError(`A ${known} is always on, or has a flag of its own.`);
  return custom;
}

function customKinds(text: string): CustomKind[] {
  const all = listOf(customKind)(text);
  if (new Set(all.map((each) => `${each.resource}.${groupOf(each)}`)).size < all.length)
    throw new InvalidArgumentError('Name each resource once, in one version.');
  return all;
}

const namespaces = listOf(namespaceName);

const FLAGS = [
  flag('--kubeconfig <file>', "a kubeconfig (default: the pod's ServiceAccount)"),
  flag(
    '--namespace <name>',
    'its own namespace, for the key and the Lease',
    namespaceName,
  ).makeOptionMandatory(),
  flag('--namespaces <names>', 'read and act in these namespaces only', namespaces, ''),
  flag('--key-secret <name>', 'the Secret that holds the key', objectName, 'confighash-key'),
  flag('--host <address>', 'the address to listen on', undefined, '0.0.0.0'),
  flag('--port <port>', 'the HTTPS port of the webhook', port, '9443'),
  flag('--api-port <port>', 'the HTTPS port of the hash API', port, '8443'),
  toggle('--disable-api', 'do not serve the hash API'),
  flag(
    '--api-audiences <names>',
    "accept tokens for these audiences, in place of the API server's",
    listOf((text) => text),
    '',
  ),
  flag('--metrics-port <port>', 'the HTTP port of probes and metrics', port, '8080'),
  flag('--tls-cert-file <file>', 'the serving certificate, reloaded when it changes'),
  flag('--tls-key-file <file>', 'its private key'),
  flag(
    '--tls-managed-secret <name>',
    'in place of files, issue and renew a certificate in this Secret',
    objectName,
  ).conflicts(['tlsCertFile', 'tlsKeyFile']),
  flag('--tls-dns-names <names>', 'the names on a managed certificate', listOf(dnsName), ''),
  flag('--tls-duration <duration>', 'the lifetime of a managed certificate', lifetime, '8760h'),
  flag(
    '--webhook-configuration <name>',
    "the MutatingWebhookConfiguration that gets a managed certificate's CA",
    objectName,
    'confighash',
  ),
  flag('--client-ca-file <file>', 'admit only webhook clients with a certificate from this CA'),
  flag('--settle <duration>', 'how long config must be quiet before a roll', duration(), '5s'),
  flag('--annotation <name>', 'the annotation that holds the stamp', stampName, STAMP),
  flag(
    '--adopt <mode>',
    'record running workloads, or restart them',
    oneOf(['record', 'restart']),
    'record',
  ),
  flag(
    '--opt-in <mode>',
    'watch all workloads, or only annotated ones',
    oneOf(['all', 'annotated']),
    'all',
  ),
  flag('--compat <tools>', 'honour the annotations of reloader, wave', listOf(oneOf(PEERS)), ''),
  flag(
    '--shared-namespaces <names>',
    "namespaces that Wave's extra-* annotations may name",
    namespaces,
    '',
  ),
  flag(
    '--exact-managers <names>',
    'store the writes of these field managers as they are, and record them afterwards',
    listOf((text) => text),
    DEFAULT_SETTINGS.exactManagers.join(','),
  ),
  flag(
    '--flap-limit <rolls[/duration]>',
    'the most rolls of one workload; 0 is no limit',
    flapLimit,
    '5/10m',
  ),
  flag(
    '--max-concurrent-rollouts <count>',
    'roll in waves of this size; 0 is no limit',
    integer(0, 10_000),
    '0',
  ),
  flag('--rollout-timeout <duration>', 'when a rollout counts as failed', duration(1000), '10m'),
  flag(
    '--pinning <kinds>',
    'let workloads pin their configmaps',
    listOf(oneOf(['configmaps'])),
    '',
  ),
  flag(
    '--snapshot-grace <duration>',
    'how long a snapshot that nothing names is kept',
    duration(1000),
    '10m',
  ),
  toggle(
    '--evict',
    'evict pods that their controller will not replace, where a workload asks for it',
  ),
  toggle('--argo-rollouts', 'act on Argo Rollouts too'),
  toggle('--cronjobs', 'run a Job on a change, for the CronJobs that ask for it'),
  flag(
    '--workload-kinds <resources>',
    'act on these custom resources too, each as GROUP/VERSION/RESOURCE[=spec.template]',
    customKinds,
    '',
  ),
  toggle('--csi', 'roll when a Secrets Store CSI volume is rotated'),
  toggle('--policies', 'honour ConfigPolicies and ClusterConfigPolicies'),
  toggle('--changes', 'keep a ConfigChange for each change of a source that something reads'),
  flag('--changes-retention <duration>', 'how long a ConfigChange is kept', longDuration, '30d'),
  toggle('--observe', 'only log what it would do: no webhook, and no write to a workload'),
  flag(
    '--notify-hosts <names>',
    "the hosts that a policy's notices may go to, where * is a wildcard",
    listOf(hostPattern),
    'hooks.slack.com,chat.googleapis.com,*.api.powerplatform.com',
  ),
  toggle('--namespace-metrics', 'name the namespaces that are in trouble in a metric'),
  flag('--notify-url-file <file>', 'post a notice of each change to the URL in this file'),
  flag('--notify-format <format>', NOTIFY_FORMATS.join(', '), oneOf(NOTIFY_FORMATS), 'json'),
  flag(
    '--lease-duration <duration>',
    'how long a dead leader keeps the Lease',
    duration(1000),
    '15s',
  ),
  flag('--watch-timeout <duration>', 'how often watches are renewed', duration(2000), '1m'),
  flag('--shutdown-delay <duration>', 'how long to go on serving after SIGTERM', duration(), '0s'),
  flag(
    '--log-level <level>',
    'debug, info, warn or error',
    oneOf(['debug', 'info', 'warn', 'error']),
    'info',
  ),
];

export function register(program: Command): void {
  const command = program
    .command('serve')
    .description('run the webhook, the controller and the hash API')
    .action(async (options: ServeOptions) => {
      keepHeapSmall();
      await (await import('../server/serve.js')).serve(options);
    });
  for (const option of FLAGS) command.addOption(option);
}
