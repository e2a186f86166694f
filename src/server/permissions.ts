import { allowsPinning, type CustomKind } from '../base/settings.js';
import { CONFIG_CHANGE } from '../changes/spec.js';
import { rowOf, type Kind } from '../kinds/names.js';
import { groupOf, servedResources } from '../kinds/table.js';
import { LEASE_NAME } from '../kube/lease.js';
import type { Permission } from '../kube/auth/permissions.js';
import { watchScopes } from '../kube/namespaces.js';
import { WEBHOOK_CONFIGURATIONS } from '../kube/webhook-configuration.js';
import { POLICY_RESOURCES, type PolicyKind } from '../policy/spec.js';
import { CSI, SOURCE_KINDS } from '../sources/kinds.js';
import type { ServeOptions } from './options.js';

const READ = ['get', 'list', 'watch'];

const REVIEWS: Permission[] = [
  { verbs: ['create'], group: 'authentication.k8s.io', resource: 'tokenreviews' },
  { verbs: ['create'], group: 'authorization.k8s.io', resource: 'subjectaccessreviews' },
];

function on(kind: Kind | CustomKind, verbs: string[], namespace: string | undefined): Permission {
  const row = typeof kind === 'string' ? rowOf(kind) : kind;
  return { verbs, group: groupOf(row), resource: row.resource, namespace };
}

const onPolicies = (kind: PolicyKind, { observe }: ServeOptions): Permission[] => {
  const policies = { group: 'confighash.dev', resource: POLICY_RESOURCES[kind] };
  return [
    { verbs: ['list', 'watch'], ...policies },
    ...(observe ? [] : [{ verbs: ['patch'], ...policies, subresource: 'status' }]),
  ];
};

const LOG: Permission = {
  verbs: ['list', 'create', 'patch', 'delete'],
  group: 'confighash.dev',
  resource: CONFIG_CHANGE.resource,
};

/** The permissions that optional features need in each namespace where the server acts. */
function optionalPermissions(options: ServeOptions): Permission[] {
  const pods = { group: '', resource: 'pods' };
  const pinning = [
    on('configmap', ['create', 'patch', 'delete'], undefined),
    { verbs: ['list', 'watch'], ...pods },
    ...['replicasets', 'controllerrevisions'].map((resource) => ({
      verbs: ['list'],
      group: 'apps',
      resource,
    })),
  ];
  const eviction = [
    { verbs: ['list'], ...pods },
    { verbs: ['create'], ...pods, subresource: 'eviction' },
  ];
  const jobs = [
    { verbs: ['get', 'create', 'delete'], group: 'batch', resource: 'jobs' },
    { verbs: ['patch'], group: 'batch', resource: 'cronjobs', subresource: 'status' },
  ];
  return [
    ...(allowsPinning(options) ? pinning : []),
    ...(options.evict ? eviction : []),
    ...(options.cronjobs ? jobs : []),
    ...(options.policies ? onPolicies('ConfigPolicy', options) : []),
    ...(options.csi ? [on(CSI, ['list', 'watch'], undefined)] : []),
  ];
}

/**
 * The permissions that the server checks at start. The right to create the key Secret is left out,
 * since it is needed only while that Secret is absent.
 */
export function corePermissions(options: ServeOptions): Permission[] {
  const { namespace: own, namespaces, sharedNamespaces, keySecret, observe, changes } = options;
  const scopes = watchScopes(namespaces);
  const readable = new Set([...scopes, ...(namespaces.length > 0 ? sharedNamespaces : [])]);
  const leases = { group: 'coordination.k8s.io', resource: 'leases', namespace: own };
  return [
    { verbs: READ, group: '', resource: 'namespaces' },
    ...[...readable].flatMap((namespace) => SOURCE_KINDS.map((kind) => on(kind, READ, namespace))),
    ...(changes ? [...readable].map((namespace) => ({ ...LOG, namespace })) : []),
    ...scopes.flatMap((namespace) => [
      ...servedResources(options).map((kind) =>
        on(kind, observe ? READ : [...READ, 'patch'], namespace),
      ),
      ...(observe ? [] : [{ verbs: ['create'], group: '', resource: 'events', namespace }]),
      ...optionalPermissions(options).map((each) => ({ ...each, namespace })),
    ]),
    ...(options.policies ? onPolicies('ClusterConfigPolicy', options) : []),
    { ...on('secret', READ, own), name: keySecret },
    { verbs: ['create'], ...leases },
    { verbs: ['get', 'update'], ...leases, name: LEASE_NAME },
    ...(options.disableApi ? [] : REVIEWS),
  ];
}

/** The extra permissions for self-managed TLS: to write its Secret and the webhook's caBundle. */
export function selfManagedPermissions(options: ServeOptions, secret: string): Permission[] {
  return [
    { ...on('secret', [...READ, 'create', 'patch'], options.namespace), name: secret },
    { verbs: [...READ, 'patch'], ...WEBHOOK_CONFIGURATIONS, name: options.webhookConfiguration },
  ];
}
