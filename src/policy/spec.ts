// The `spec` of a ConfigPolicy and of a ClusterConfigPolicy. The types come from these schemas, and so
// do the CRDs: after a change here, run `npm run crds`. `kubectl explain` shows the descriptions.
import * as v from 'valibot';

export const NOTIFY_FORMATS = ['slack', 'teams', 'gchat', 'json'] as const;
export type NotifyFormat = (typeof NOTIFY_FORMATS)[number];

export const MAX_ORDER = 1000;

const field = <T extends v.GenericSchema>(schema: T, description: string) =>
  v.optional(v.pipe(schema, v.description(description)));

const text = (pattern: string, maxLength: number) =>
  v.pipe(v.string(), v.maxLength(maxLength), v.regex(new RegExp(pattern)));

const DURATION = String.raw`(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)`;
const LABEL_VALUE = '([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)';
const DNS_NAME = String.raw`[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*`;
const LabelValue = text(`^${LABEL_VALUE}?$`, 63);

const Requirement = v.pipe(
  v.object({
    key: v.pipe(text(`^(${DNS_NAME}/)?${LABEL_VALUE}$`, 317), v.description('The label.')),
    operator: v.pipe(
      v.picklist(['In', 'NotIn', 'Exists', 'DoesNotExist']),
      v.description('How the label is tested.'),
    ),
    values: field(v.pipe(v.array(LabelValue), v.maxLength(256)), 'For In and NotIn: the values.'),
  }),
  v.metadata({
    'x-kubernetes-validations': [
      {
        rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
        message: 'In and NotIn need values, and the other operators take none',
      },
    ],
  }),
);

const Selector = v.pipe(
  v.object({
    matchLabels: field(
      v.pipe(v.record(v.string(), LabelValue), v.maxEntries(32)),
      'Labels that must have these values.',
    ),
    matchExpressions: field(
      v.pipe(v.array(Requirement), v.maxLength(32)),
      'Tests of labels that must all pass.',
    ),
  }),
  v.metadata({ 'x-kubernetes-map-type': 'atomic' }),
);

const SourcePattern = text(
  String.raw`^(configmap|secret|secretproviderclass|\*)/[-.a-z0-9*]+(:[-._a-zA-Z0-9*]+)?$`,
  317,
);

const sourcesOf = (kinds: string) =>
  v.pipe(v.array(text(`^(${kinds})/[-.a-z0-9*]+$`, 263)), v.maxLength(256));

const COMMON = {
  selector: field(
    Selector,
    "Selects workloads by their own labels, not their pods'. Absent is all.",
  ),
  hold: field(v.boolean(), 'If true, no workload rolls for config alone. Deploys go on.'),
  window: field(
    text(String.raw`^([-*/,#?0-9A-Za-z]+ +){5}([-+/\w]+ +)?${DURATION}$`, 200),
    'When rolls may start, as CRON [ZONE] DURATION, such as "0 2 * * 1-5 Europe/Berlin 2h".',
  ),
  minInterval: field(
    text(`^${DURATION}$`, 64),
    'The least time between two rolls of one workload, such as 30m.',
  ),
  order: field(
    v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(MAX_ORDER)),
    'A workload takes a change only once the readers of a lower order in its namespace have proven it.',
  ),
  soak: field(
    text(`^${DURATION}$`, 64),
    'How long all pods must have been available before new config counts as proven, such as 5m.',
  ),
  pin: field(
    v.boolean(),
    'If true, pods read snapshots of their ConfigMaps, so that a change can be taken back. The server needs --pinning.',
  ),
  onFailure: field(
    v.picklist(['rollback', 'none']),
    'What to do when the rollout of a pinned workload fails on new config.',
  ),
  maxConcurrentRollouts: field(
    v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(10_000)),
    "Rolls these workloads in waves of this size, counted in each namespace. 0 sets no limit of its own. The server's --max-concurrent-rollouts holds as well.",
  ),
  ignoreSources: field(
    v.pipe(v.array(SourcePattern), v.maxLength(256)),
    'Sources that roll nothing, each as kind/name[:key] with * as a wildcard, such as configmap/ca-*.',
  ),
  reloadSources: field(
    sourcesOf(String.raw`configmap|secret|\*`),
    'Sources whose files the programs read again by themselves, such as configmap/rules. Only keys in variables or subPath mounts still roll.',
  ),
};

const Notify = v.object({
  secretName: v.pipe(
    text(`^${DNS_NAME}$`, 253),
    v.description(
      'A Secret in this namespace with the URL under the key "url". The server\'s --notify-hosts must have its host.',
    ),
  ),
  format: field(
    v.picklist(NOTIFY_FORMATS),
    'What the receiver takes. Absent is json: CloudEvents.',
  ),
});

export const SPECS = {
  ConfigPolicy: v.object({
    ...COMMON,
    notify: field(Notify, 'Where to post a notice of each change that these workloads take.'),
  }),
  ClusterConfigPolicy: v.object({
    namespaceSelector: field(Selector, 'Selects namespaces by their labels. Absent is all.'),
    enforce: field(v.boolean(), 'If true, it wins over annotations and ConfigPolicies.'),
    ...COMMON,
    fleetSources: field(
      sourcesOf('configmap'),
      'ConfigMaps whose copies with the same name and content are one change in all selected namespaces: one canary, one halt and one notice. maxConcurrentRollouts then counts across them too.',
    ),
  }),
};

export type PolicyKind = keyof typeof SPECS;

export type PolicySpec = v.InferOutput<typeof SPECS.ConfigPolicy> &
  v.InferOutput<typeof SPECS.ClusterConfigPolicy>;

export const POLICY_API_VERSION = 'confighash.dev/v1alpha1';

export const POLICY_RESOURCES = {
  ConfigPolicy: 'configpolicies',
  ClusterConfigPolicy: 'clusterconfigpolicies',
} satisfies Record<PolicyKind, string>;

/** Undefined for any other kind of object. */
export const policyKindOf = ({ apiVersion, kind }: { apiVersion: string; kind: string }) =>
  apiVersion === POLICY_API_VERSION && Object.hasOwn(SPECS, kind)
    ? (kind as PolicyKind)
    : undefined;
