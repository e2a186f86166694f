import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

export type ApiMetrics = ReturnType<typeof createApiMetrics>;

/** No label holds anything that a caller wrote. */
export function createApiMetrics(registry: Registry) {
  const config = <L extends string>(name: string, help: string, ...labelNames: L[]) => ({
    name: `confighash_api_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  /** Filled in once the first request has loaded the service. */
  const open = { streams: () => 0, watches: () => 0 };
  const gauge = (name: string, help: string, read: () => number) =>
    new Gauge({
      ...config(name, help),
      collect() {
        this.set(read());
      },
    });
  gauge('streams', 'Open streams.', () => open.streams());
  gauge('upstream_watches', 'Watches that the streams share.', () => open.watches());
  return {
    open,
    requests: new Counter(config('requests_total', 'Requests answered.', 'resource', 'code')),
    seconds: new Histogram({
      ...config('request_duration_seconds', 'Time taken to answer, or to begin a stream.'),
      buckets: [0.005, 0.025, 0.1, 0.5, 2.5, 10],
    }),
    streamsEnded: new Counter(config('streams_ended_total', 'Streams that it ended.', 'reason')),
    dropped: new Counter(config('connections_dropped_total', 'Connections over a limit.')),
  };
}
