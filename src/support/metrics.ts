import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import { VERSION } from './version.js';

export type Metrics = ReturnType<typeof createMetrics>;

/** No label holds the name of a workload or a source, so the number of series stays small. */
export function createMetrics() {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
  const config = <L extends string>(name: string, help: string, labelNames: L[]) => ({
    name: `confighash_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const counter = <L extends string>(name: string, help: string, ...labels: L[]) =>
    new Counter(config(name, help, labels));
  const gauge = <L extends string>(name: string, help: string, ...labels: L[]) =>
    new Gauge(config(name, help, labels));

  gauge('build_info', 'The running version.', 'version').set({ version: VERSION }, 1);
  const notifications = counter(
    'notifications_total',
    'Notices of changes, by outcome.',
    'outcome',
  );
  for (const outcome of ['sent', 'failed', 'dropped']) notifications.inc({ outcome }, 0);
  const eventsDropped = counter('events_dropped_total', 'Events that were not stored.', 'cause');
  for (const cause of ['queue-full', 'failed']) eventsDropped.inc({ cause }, 0);

  return {
    registry,
    admissions: counter('admissions_total', 'Reviews answered, by outcome.', 'outcome'),
    admissionSeconds: new Histogram({
      ...config('admission_duration_seconds', 'Time taken to answer a review.', []),
      buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5],
    }),
    rolls: counter('rolls_total', 'Rolls caused by config alone.', 'kind'),
    rollouts: counter('rollouts_total', 'Rollouts of new config, by outcome.', 'kind', 'outcome'),
    rolloutSeconds: new Histogram({
      ...config('rollout_duration_seconds', 'Time from a new stamp to a complete rollout.', []),
      buckets: [5, 15, 30, 60, 120, 300, 600, 1800, 3600, 14_400],
    }),
    rollbacks: counter('rollbacks_total', 'Changes that were taken back.', 'kind'),
    refused: gauge('refusing_workloads', 'Workloads that keep out config which was taken back.'),
    evictions: counter('evictions_total', 'Pods evicted.'),
    notifications,
    eventsDropped,
    stalePods: gauge('stale_pods', 'Pods that may run with old config.', 'cause'),
    staleSeconds: gauge('stale_seconds', 'The longest that any of them has been stale.', 'cause'),
    deferrals: counter('rolls_deferred_total', 'Times that a roll began to wait.', 'reason'),
    waiting: gauge('rolls_waiting', 'Rolls that are waiting now.', 'reason'),
    workloads: gauge('workloads', 'Workloads in enabled namespaces.', 'state'),
    adoptionBlocked: gauge('adoption_blocked', 'Workloads that a write would restart.'),
    webhookUnreachable: counter('webhook_unreachable_total', 'Writes made without the webhook.'),
    reconcileErrors: counter('reconcile_errors_total', 'Attempts at a workload that failed.'),
    queueDepth: gauge('queue_depth', 'Workloads that the controller has yet to look at.'),
    leader: gauge('leader', '1 on the replica that holds the Lease.'),
    key: gauge('key_info', 'The id of the key in use.', 'key_id'),
    watchProgress: gauge(
      'watch_last_progress_timestamp_seconds',
      'When a watch was last known to work.',
      'watch',
    ),
    policyErrors: counter('policy_errors_total', 'Lists of policies that failed.'),
    trouble: gauge(
      'workload_trouble_seconds',
      'For how long a workload in that namespace has been in trouble.',
      'workload_namespace',
      'trouble',
    ),
    watchErrors: counter('watch_errors_total', 'Lists and watches that failed.', 'watch'),
    certificateExpiry: gauge(
      'certificate_expiry_timestamp_seconds',
      'When the serving certificate expires.',
    ),
    apiRequests: counter('api_requests_total', 'Requests answered.', 'resource', 'code'),
    apiSeconds: new Histogram({
      ...config('api_request_duration_seconds', 'Time taken to answer, or to begin a stream.', []),
      buckets: [0.005, 0.025, 0.1, 0.5, 2.5, 10],
    }),
    apiStreams: gauge('api_streams', 'Open streams.'),
    apiStreamsEnded: counter('api_streams_ended_total', 'Streams that it ended.', 'reason'),
    apiWatches: gauge('api_upstream_watches', 'Watches that the streams share.'),
    apiDropped: counter('api_connections_dropped_total', 'Connections over a limit.'),
    certificateErrors: counter('certificate_errors_total', 'Certificates that were unusable.'),
  };
}
