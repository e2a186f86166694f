import type { Policy, Setting } from './policy.js';

/** Such as `{ minInterval: { value: '30m', from: 'Namespace/shop' } }`. */
export type PolicyDescription = Record<
  string,
  { value: string | number | boolean | string[]; from: string }
>;

function formatDuration(ms: number): string {
  if (ms > 0 && ms % 3_600_000 === 0) return `${ms / 3_600_000}h`;
  return ms > 0 && ms % 60_000 === 0 ? `${ms / 60_000}m` : `${ms / 1000}s`;
}

/** The settings as users write them. One that has no value, such as an absent window, is left out. */
export function describePolicy(policy: Policy): PolicyDescription {
  const { rolls, periodMs } = policy.flapLimit.value;
  const duration = ({ value, text }: Setting<number>) => text ?? formatDuration(value);
  const list = ({ text }: Setting<unknown>) =>
    text?.split(',').flatMap((entry) => entry.trim() || []);
  const channel = policy.notify.value;
  const values: Record<
    Exclude<keyof Policy, 'warnings' | 'isUncertain' | 'fleet'>,
    PolicyDescription[string]['value'] | undefined
  > = {
    enabled: policy.enabled.value,
    ignore: policy.ignore.value,
    ignoreSources: list(policy.ignoreSources),
    extraSources: list(policy.extraSources),
    reloadSources: list(policy.reloadSources),
    onChange: policy.onChange.value,
    strategy: policy.strategy.text && policy.strategy.value,
    hold: policy.hold.value,
    minInterval: duration(policy.minInterval),
    pausePeriod: policy.pausePeriod.text,
    window: policy.window.text,
    order: policy.order.from === 'default' ? undefined : policy.order.value,
    soak: policy.soak.text,
    fleetSources: list(policy.fleetSources),
    pin: policy.pin.value,
    onFailure: policy.onFailure.value,
    evict: policy.evict.value,
    notify: channel && `secret/${channel.secretName} (${channel.format})`,
    flapLimit: rolls > 0 ? `${rolls}/${formatDuration(periodMs)}` : '0',
    maxConcurrentRollouts: policy.maxConcurrentRollouts.value,
    rolloutTimeout: duration(policy.rolloutTimeout),
  };
  return Object.fromEntries(
    Object.entries(values).flatMap(([name, value]) =>
      value === undefined
        ? []
        : [[name, { value, from: policy[name as keyof typeof values].from }]],
    ),
  );
}
