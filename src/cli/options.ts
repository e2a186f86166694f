import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseDuration } from '../base/duration.js';
import { isAnnotationName, isNamespaceName, isObjectName } from '../base/names.js';
import { compileSelector } from '../base/selector.js';
import type { KubeconfigChoice } from '../kube/auth/kubeconfig.js';

export function integer(min: number, max: number) {
  return (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Use a whole number from ${min} to ${max}.`);
  };
}

export const port = integer(0, 65535);

export function duration(minMs = 0) {
  return (text: string): number => {
    const ms = parseDuration(text);
    if (ms !== undefined && ms >= minMs && ms <= 24 * 3_600_000) return ms;
    throw new InvalidArgumentError(`Use a duration from ${minMs / 1000}s to 24h, such as 1m30s.`);
  };
}

/** A Go duration, or whole days such as `7d`. */
export function longDuration(text: string): number {
  const ms = parseDuration(
    text.replace(/^(\d{1,3})d/, (_, days: string) => `${Number(days) * 24}h`),
  );
  if (ms !== undefined && ms >= 1000) return ms;
  throw new InvalidArgumentError('Use a duration from 1s to a year, such as 90m, 24h or 7d.');
}

export function checked(isValid: (text: string) => boolean, expected: string) {
  return (text: string): string => {
    if (isValid(text)) return text;
    throw new InvalidArgumentError(`Use ${expected}.`);
  };
}

export const namespaceName = checked(isNamespaceName, 'a valid namespace name');
export const objectName = checked(isObjectName, 'a valid object name');
export const annotationName = checked(isAnnotationName, 'an annotation name, such as a.dev/hash');

export function oneOf<T extends string>(choices: readonly T[]) {
  const isChoice = (text: string) => choices.includes(text as T);
  return checked(isChoice, choices.join(' or ')) as (text: string) => T;
}

/** A comma-separated list, without repeats. */
export function listOf<T>(parse: (text: string) => T) {
  return (text: string): T[] => {
    const entries = text.split(',').map((entry) => entry.trim());
    return [...new Set(entries.filter(Boolean).map((entry) => parse(entry)))];
  };
}

/** A flag that can also be set as `CONFIGHASH_<NAME>`. Its default is written as a user would. */
export function flag(
  flags: string,
  description: string,
  parse: (text: string) => unknown = (text) => text,
  fallback?: string,
): Option {
  const option = new Option(flags, description).argParser((text) => parse(text));
  option.env(`CONFIGHASH_${option.name().toUpperCase().replaceAll('-', '_')}`);
  return fallback === undefined ? option : option.default(parse(fallback), fallback || 'none');
}

export interface ClusterOptions extends KubeconfigChoice {
  namespace?: string;
}

export const repeated = (text: string, earlier: string[] | undefined) => [...(earlier ?? []), text];

export const labelSelector = checked(
  (text) => compileSelector(text) !== undefined,
  'a label selector, such as app=web,tier!=db',
);

export const selectorOption = (description: string) =>
  new Option('-l, --selector <labels>', description).argParser(labelSelector);

/** kubectl's flags for choosing a cluster and a namespace. */
export function addClusterOptions(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig (default: $KUBECONFIG or ~/.kube/config)')
    .option('--context <name>', 'the kubeconfig context')
    .option('--as <user>', 'the user to act as')
    .option('--as-group <group>', 'a group to act as; repeatable', repeated)
    .option('-n, --namespace <name>', "the namespace (default: the context's)", namespaceName);
}

export interface OutputOptions {
  output: 'table' | 'wide' | 'json' | 'yaml' | 'name' | 'markdown';
  headers: boolean;
}

/** `more` has the formats that not every command has. */
export function addOutputOptions(command: Command, ...more: ('name' | 'markdown')[]): Command {
  const formats = ['table', 'wide', 'json', 'yaml', ...more];
  return command
    .addOption(
      new Option('-o, --output <format>', 'the output format').choices(formats).default('table'),
    )
    .option('--no-headers', "leave out a table's headings");
}

export interface InspectOptions extends ClusterOptions, OutputOptions {
  confighashNamespace?: string;
  allNamespaces?: boolean;
  selector?: string;
}

/** The flags of the commands that look at a cluster's workloads. */
export function addInspectOptions(command: Command, ...formats: ('name' | 'markdown')[]): Command {
  addClusterOptions(command).option(
    '--confighash-namespace <name>',
    'where confighash runs (default: found from its webhook)',
    namespaceName,
  );
  return addOutputOptions(command, ...formats);
}
