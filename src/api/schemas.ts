// The hash API's responses. openapi.ts publishes these schemas; other files import only the types.
import * as v from 'valibot';
import { ROLLOUT_PHASES } from '../rollout/status.js';
import { WORKLOAD_STATES } from '../status/state.js';
import { ALL_SOURCE_KINDS } from '../sources/kinds.js';
import { MAX_PAGE_ITEMS } from './limits.js';

const described = <S extends v.GenericSchema>(schema: S, description: string) =>
  v.pipe(schema, v.description(description));
const text = (description: string) => described(v.string(), description);
const hash = (description: string) => v.pipe(text(description), v.regex(/^[a-z0-9]{13,32}$/));
const oneOf = <const T extends string>(values: readonly T[], description: string) =>
  described(v.picklist(values), description);
const integer = v.pipe(v.number(), v.integer());

export const Namespace = v.pipe(text('A namespace.'), v.maxLength(63));
export const Name = v.pipe(text("The object's name."), v.maxLength(253));

const identity = { namespace: Namespace, name: Name };
const keyId = text('Hashes compare only if this is the same.');

export const Cluster = v.object({
  ...identity,
  format: oneOf(['argocd', 'kubeconfig'], 'How the Secret is laid out.'),
  server: v.optional(text('The scheme, host and port of the server.')),
  configHash: hash('Covers how to reach the cluster and log in; with `error`, the raw bytes.'),
  scopeHash: v.optional(hash('Covers the namespaces, project and shard.')),
  parts: v.optional(
    v.object({
      connection: hash('Moves when the cluster is pointed elsewhere.'),
      credentials: hash('Moves when a credential is rotated.'),
    }),
  ),
  keyId,
  error: v.optional(text('Why the config cannot be parsed.')),
});

export const Config = v.object({
  ...identity,
  configHash: hash('Covers every key and value.'),
  keyId,
});

export const WorkloadHash = v.object({
  ...identity,
  configHash: v.optional(hash('The stamp that new pods would get, if a source is watched.')),
  state: oneOf(WORKLOAD_STATES, 'Whether its pod template has the current config.'),
  pods: v.optional(
    described(
      v.object({ total: integer, current: integer, stale: integer }),
      "Going by the workload's status. Absent if it is left out.",
    ),
  ),
  rollout: oneOf(ROLLOUT_PHASES, 'How the rollout of its pod template stands.'),
  verified: described(v.boolean(), 'False if its status cannot show that pods are current.'),
  sources: v.array(
    v.object({
      kind: oneOf(ALL_SOURCE_KINDS, 'The kind of the source.'),
      namespace: v.optional(text("Given only if it is not the workload's.")),
      name: Name,
      state: oneOf(
        ['current', 'changed', 'missing', 'unrecorded', 'ignored'],
        "How it compares with the workload's record.",
      ),
    }),
  ),
  keyId,
});

export const Status = v.object({
  kind: oneOf(['Status'], 'As in Kubernetes.'),
  apiVersion: oneOf(['v1'], 'As in Kubernetes.'),
  status: oneOf(['Failure'], 'As in Kubernetes.'),
  message: text('The cause.'),
  reason: text('The cause in one word, such as Forbidden.'),
  code: described(integer, 'The HTTP status.'),
});

export const ListQuery = v.object({
  limit: v.optional(
    described(v.pipe(integer, v.minValue(1), v.maxValue(MAX_PAGE_ITEMS)), 'The most items a page.'),
  ),
  continue: v.optional(text('`metadata.continue` of the page before.')),
  labelSelector: v.optional(text('Only objects with these labels, as in Kubernetes.')),
  watch: v.optional(described(v.boolean(), 'Stream the items, then their changes.')),
});

export const PageMetadata = v.object({ continue: v.optional(text('Given if more may follow.')) });

export const EventType = oneOf(
  ['ADDED', 'MODIFIED', 'DELETED', 'ERROR'],
  'ERROR carries a Status, and is last.',
);

export type Cluster = v.InferOutput<typeof Cluster>;
export type Config = v.InferOutput<typeof Config>;
export type WorkloadHash = v.InferOutput<typeof WorkloadHash>;
export type Status = v.InferOutput<typeof Status>;
export type Item = Cluster | Config | WorkloadHash;

export interface Page {
  metadata: v.InferOutput<typeof PageMetadata>;
  items: Item[];
}
