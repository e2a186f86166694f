import { Literal, ConfigError, type Fields, type ClusterParts, type Value } from './value.js';

type Section = 'context' | 'cluster' | 'user';

/** Extracts the current context. It never opens a file or runs a command that the config names. */
export function readKubeconfig(document: Value): ClusterParts {
  if (!(document instanceof Map)) throw new ConfigError('the config is not a kubeconfig');
  const context = currentContext(document);
  const cluster = named(document, 'cluster', nameIn(context.get('cluster')));
  const userName = nameIn(context.get('user'));
  const user = userName === '' ? new Map<string, Value>() : named(document, 'user', userName);
  return {
    server: cluster.get('server') ?? null,
    config: [cluster, user],
    connection: cluster,
    credentials: user,
    scope: context.get('namespace') ?? '',
  };
}

function currentContext(document: Fields): Fields {
  const name = nameIn(document.get('current-context'));
  if (name !== '') return named(document, 'context', name);
  const [only, ...others] = entries(document, 'context');
  if (!only) throw new ConfigError('the kubeconfig has no context');
  if (others.length > 0) throw new ConfigError('the kubeconfig has no current-context');
  return bodyOf(only, 'context');
}

function named(document: Fields, section: Section, name: string): Fields {
  const [entry, duplicate] = entries(document, section).filter(
    (e) => nameIn(e.get('name')) === name,
  );
  if (!entry) throw new ConfigError(`the kubeconfig lacks its current ${section}`);
  if (duplicate) throw new ConfigError(`the kubeconfig has its current ${section} twice`);
  return bodyOf(entry, section);
}

function entries(document: Fields, section: Section): Fields[] {
  const list = document.get(`${section}s`);
  return Array.isArray(list) ? list.filter((entry) => entry instanceof Map) : [];
}

function bodyOf(entry: Fields, section: Section): Fields {
  const body = entry.get(section) ?? new Map<string, Value>();
  if (body instanceof Map) return body;
  throw new ConfigError(`the kubeconfig's current ${section} is not a map`);
}

function nameIn(value: Value | undefined): string {
  if (value instanceof Literal) return value.text;
  return typeof value === 'string' ? value : '';
}
