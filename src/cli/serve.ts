import { InvalidArgumentError, type Command } from 'commander';
import { parseDuration } from '../stamping/duration.js';
import { RECORD, STAMP } from '../stamping/names.js';
import { DEFAULT_SETTINGS, PEERS, type Settings } from '../stamping/settings.js';
import {
  annotationName,
  duration,
  flag,
  integer,
  listOf,
  namespaceName,
  objectName,
  oneOf,
  port,
} from './options.js';
import { API_FLAGS, type ApiOptions } from './serve/api-flags.js';
import { keepHeapSmall } from './serve/heap.js';
import { TLS_FLAGS, type TlsOptions } from './serve/tls-flags.js';

/** Durations are in milliseconds. */
export interface ServeOptions extends Settings, TlsOptions, ApiOptions {
  kubeconfig?: string;
  namespace: string;
  namespaces: string[];
  keySecret: string;
  host: string;
  port: number;
  metricsPort: number;
  settle: number;
  rolloutTimeout: number;
  leaseDuration: number;
  watchTimeout: number;
  shutdownDelay: number;
  logLevel: string;
}

function flapLimit(text: string): Settings['flapLimit'] {
  const [, rolls, period] = /^(\d{1,3})(?:\/(.+))?$/.exec(text) ?? [];
  const periodMs =
    period === undefined ? DEFAULT_SETTINGS.flapLimit.periodMs : parseDuration(period);
  if (rolls !== undefined && periodMs) return { rolls: Number(rolls), periodMs };
  throw new InvalidArgumentError('Use ROLLS or ROLLS/DURATION, such as 5/10m, or 0 for no limit.');
}

function stampName(text: string): string {
  if (text === RECORD) throw new InvalidArgumentError("That is the record's name.");
  return annotationName(text);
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
  ...API_FLAGS,
  flag('--metrics-port <port>', 'the HTTP port of probes and metrics', port, '8080'),
  ...TLS_FLAGS,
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
  flag(
    '--rollout-timeout <duration>',
    'when a rollout in a wave counts as failed',
    duration(1000),
    '10m',
  ),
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

export function registerServe(program: Command): void {
  const command = program
    .command('serve')
    .description('run the webhook, the controller and the hash API')
    .action(async (options: ServeOptions) => {
      keepHeapSmall();
      await (await import('./serve/run.js')).serve(options);
    });
  for (const option of FLAGS) command.addOption(option);
}
