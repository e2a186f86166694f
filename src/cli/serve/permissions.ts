import { LEASE_NAME } from '../../kube/lease.js';
import type { Permission } from '../../kube/permissions.js';
import { REGISTRATIONS } from '../../kube/registration.js';
import { WORKLOAD_RESOURCES } from '../../stamping/objects.js';
import type { ServeOptions } from '../serve.js';

const READ = ['get', 'list', 'watch'];

const REVIEWS: Permission[] = [
  { verbs: ['create'], group: 'authentication.k8s.io', resource: 'tokenreviews' },
  { verbs: ['create'], group: 'authorization.k8s.io', resource: 'subjectaccessreviews' },
];

/** What the server needs in any TLS mode. Creating the key is asked for only when it is absent. */
export function corePermissions(options: ServeOptions): Permission[] {
  const { namespace: own, namespaces, sharedNamespaces, keySecret } = options;
  const scopes = namespaces.length > 0 ? namespaces : [undefined];
  const readable = new Set([...scopes, ...(namespaces.length > 0 ? sharedNamespaces : [])]);
  const leases = { group: 'coordination.k8s.io', resource: 'leases', namespace: own };
  return [
    { verbs: READ, group: '', resource: 'namespaces' },
    ...[...readable].flatMap((namespace) =>
      ['configmaps', 'secrets'].map((resource) => ({
        verbs: READ,
        group: '',
        resource,
        namespace,
      })),
    ),
    ...scopes.flatMap((namespace) => [
      ...Object.values(WORKLOAD_RESOURCES).map((resource) => ({
        verbs: [...READ, 'patch'],
        group: 'apps',
        resource,
        namespace,
      })),
      { verbs: ['create'], group: '', resource: 'events', namespace },
    ]),
    { verbs: READ, group: '', resource: 'secrets', namespace: own, name: keySecret },
    { verbs: ['create'], ...leases },
    { verbs: ['get', 'update'], ...leases, name: LEASE_NAME },
    ...(options.disableApi ? [] : REVIEWS),
  ];
}

/** What it takes to keep a certificate in that Secret, and its CA in the webhook's caBundle. */
export function selfManagedPermissions(options: ServeOptions, secret: string): Permission[] {
  const secrets = { group: '', resource: 'secrets', namespace: options.namespace };
  return [
    { verbs: [...READ, 'create', 'patch'], ...secrets, name: secret },
    { verbs: [...READ, 'patch'], ...REGISTRATIONS, name: options.webhookConfiguration },
  ];
}
