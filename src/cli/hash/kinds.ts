import type { Resource } from '../../api/routes.js';
import type { Cluster, Item, Workload } from '../../api/schemas.js';
import { UserError } from '../../support/errors.js';

export interface Kind {
  resource: Resource;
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
  headings: ['CONFIG-HASH', 'STATE', 'SOURCES'],
  cells(item: Item) {
    const { configHash, state, sources } = item as Workload;
    const named = sources.map((source) => {
      const id = [source.kind, source.namespace, source.name].filter(Boolean).join('/');
      return source.state === 'current' ? id : `${id} (${source.state})`;
    });
    return [configHash, state, named.join(', ') || undefined];
  },
};

const KINDS: [RegExp, Kind][] = [
  [/^clusters?$/i, { ...cluster, resource: 'clusters' }],
  [/^(cm|configmaps?)$/i, { ...config, resource: 'configmaps' }],
  [/^secrets?$/i, { ...config, resource: 'secrets' }],
  [/^(deploy|deployments?)$/i, { ...workload, resource: 'deployments' }],
  [/^(sts|statefulsets?)$/i, { ...workload, resource: 'statefulsets' }],
  [/^(ds|daemonsets?)$/i, { ...workload, resource: 'daemonsets' }],
];

/** Takes kubectl's spellings. */
export function kindNamed(text: string): Kind {
  const kind = KINDS.find(([pattern]) => pattern.test(text))?.[1];
  if (kind) return kind;
  throw new UserError(
    `"${text}" is not cluster, configmap, secret, deployment, statefulset or daemonset`,
  );
}
