import { quote, readSwitch, type Warn } from '../base/annotations.js';
import { parseDuration } from '../base/duration.js';
import { HOLD, MIN_INTERVAL, WINDOW } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import type { Settings } from '../base/settings.js';
import { PAUSE_PERIOD } from '../compat/reloader.js';
import type { Workload } from '../kinds/workload.js';
import { parseWindow, type RollWindow } from './window.js';

/** The pacing annotations in force for a workload. */
export interface Pacing {
  hold: boolean;
  minIntervalMs: number;
  /** Reloader's `pause-period`: the first change begins a wait of this length. */
  pauseMs: number;
  window: RollWindow | undefined;
}

/** A workload's own value wins over its namespace's. */
export function readPacing(
  { kind, annotations: own }: Pick<Workload, 'kind' | 'annotations'>,
  namespace: Strings,
  settings: Settings,
  warn: Warn,
): Pacing {
  const read = <T>(from: Strings, name: string, parse: (text: string) => T, form: string) => {
    const text = from[name];
    const value = text === undefined ? undefined : parse(text);
    if (text !== undefined && value === undefined) warn(`${name}: ${quote(text)} is not ${form}`);
    return value;
  };
  const interval = (from: Strings, name: string) => read(from, name, parseDuration, 'a duration');
  const window = (from: Strings) => read(from, WINDOW, parseWindow, 'CRON [ZONE] DURATION');
  return {
    hold: readSwitch(own, namespace, HOLD, warn),
    minIntervalMs: interval(own, MIN_INTERVAL) ?? interval(namespace, MIN_INTERVAL) ?? 0,
    pauseMs:
      (settings.compat.includes('reloader') &&
        PAUSE_PERIOD.startsWith(`${kind.toLowerCase()}.`) &&
        interval(own, PAUSE_PERIOD)) ||
      0,
    window: window(own) ?? window(namespace),
  };
}
