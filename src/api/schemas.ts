// Only openapi.ts loads this module. Everything else imports its types.
import { Type, type Static, type TSchema } from 'typebox';
import { ROLLOUT_STATES } from '../reporting/rollout.js';
import { WORKLOAD_STATES } from '../reporting/standing.js';
import { ALL_SOURCE_KINDS } from '../sources/kinds.js';
import { MAX_PAGE_ITEMS } from './limits.js';

const text = (description: string) => Type.String({ description });
const hash = (description: string) => Type.String({ description, pattern: '^[a-z0-9]{13,32}$' });
const oneOf = <T extends string>(values: readonly T[], description: string) =>
  Type.Unsafe<T>({ type: 'string', enum: values, description });

export const Namespace = Type.String({ maxLength: 63, description: 'A namespace.' });
export const Name = Type.String({ maxLength: 253, description: "The object's name." });

const identity = { namespace: Namespace, name: Name };
const keyId = text('Hashes compare only if this is the same.');

export const Cluster = Type.Object({
  ...identity,
  format: oneOf(['argocd', 'kubeconfig'], 'How the Secret is laid out.'),
  server: Type.Optional(text('The scheme, host and port of the server.')),
  configHash: hash('Covers how to reach the cluster and log in; with `error`, the raw bytes.'),
  scopeHash: Type.Optional(hash('Covers the namespaces, project and shard.')),
  parts: Type.Optional(
    Type.Object({
      connection: hash('Moves when the cluster is pointed elsewhere.'),
      credentials: hash('Moves when a credential is rotated.'),
    }),
  ),
  keyId,
  error: Type.Optional(text('Why the config cannot be parsed.')),
});

export const Config = Type.Object({
  ...identity,
  configHash: hash('Covers every key and value.'),
  keyId,
});

export const WorkloadHash = Type.Object({
  ...identity,
  configHash: Type.Optional(hash('The stamp that new pods would get, if a source is watched.')),
  state: oneOf(WORKLOAD_STATES, 'Whether its pod template has the current config.'),
  pods: Type.Optional(
    Type.Object(
      { total: Type.Integer(), current: Type.Integer(), stale: Type.Integer() },
      { description: "Going by the workload's status. Absent if it is left out." },
    ),
  ),
  rollout: oneOf(ROLLOUT_STATES, 'How the rollout of its pod template stands.'),
  verified: Type.Boolean({ description: 'False if its status cannot show that pods are current.' }),
  sources: Type.Array(
    Type.Object({
      kind: oneOf(ALL_SOURCE_KINDS, 'The kind of the source.'),
      namespace: Type.Optional(text("Given only if it is not the workload's.")),
      name: Name,
      state: oneOf(
        ['current', 'changed', 'missing', 'unrecorded', 'ignored'],
        "How it compares with the workload's record.",
      ),
    }),
  ),
  keyId,
});

export const Status = Type.Object({
  kind: oneOf(['Status'], 'As in Kubernetes.'),
  apiVersion: oneOf(['v1'], 'As in Kubernetes.'),
  status: oneOf(['Failure'], 'As in Kubernetes.'),
  message: text('The cause.'),
  reason: text('The cause in one word, such as Forbidden.'),
  code: Type.Integer({ description: 'The HTTP status.' }),
});

export const ListQuery = Type.Object({
  limit: Type.Optional(
    Type.Integer({ minimum: 1, maximum: MAX_PAGE_ITEMS, description: 'The most items a page.' }),
  ),
  continue: Type.Optional(text('`metadata.continue` of the page before.')),
  labelSelector: Type.Optional(text('Only objects with these labels, as in Kubernetes.')),
  watch: Type.Optional(Type.Boolean({ description: 'Stream the items, then their changes.' })),
});

export const listOf = (item: TSchema) =>
  Type.Object({
    metadata: Type.Object({ continue: Type.Optional(text('Given if more may follow.')) }),
    items: Type.Array(item),
  });

export const eventOf = (item: TSchema, status: TSchema) =>
  Type.Object({
    type: oneOf(['ADDED', 'MODIFIED', 'DELETED', 'ERROR'], 'ERROR carries a Status, and is last.'),
    object: Type.Union([item, status]),
  });

export type Cluster = Static<typeof Cluster>;
export type Config = Static<typeof Config>;
export type WorkloadHash = Static<typeof WorkloadHash>;
export type Status = Static<typeof Status>;
export type Item = Cluster | Config | WorkloadHash;

export interface Page {
  metadata: { continue?: string };
  items: Item[];
}
