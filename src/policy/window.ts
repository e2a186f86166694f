import { Cron } from 'croner';
import { LRUCache } from 'lru-cache';
import { parseDuration } from '../base/duration.js';

/** Recurring periods in which rolls may start. */
export interface RollWindow {
  schedule: Cron;
  durationMs: number;
}

/** Parses `MINUTE HOUR DAY MONTH WEEKDAY [ZONE] DURATION`. Undefined if invalid or never due. */
export function parseWindow(text: string): RollWindow | undefined {
  return (text.length <= 200 && parsed.memo(text)) || undefined;
}

const parsed = new LRUCache<string, RollWindow | false>({
  max: 256,
  memoMethod(text) {
    const fields = text.trim().split(/\s+/);
    const durationMs = parseDuration(fields.pop() ?? '');
    if (!durationMs || fields.length < 5 || fields.length > 6) return false;
    const timezone = fields[5] ?? 'UTC';
    const pattern = fields.slice(0, 5).join(' ');
    // croner takes anything with a colon for a single date.
    if (pattern.includes(':')) return false;
    try {
      const schedule = new Cron(pattern, { timezone, mode: '5-part' });
      return schedule.nextRun(new Date(0)) !== null && { schedule, durationMs };
    } catch {
      return false;
    }
  },
});

/** When the window next opens, in milliseconds; undefined while it is open. */
export function closedUntil({ schedule, durationMs }: RollWindow, now: number): number | undefined {
  const opens = schedule.nextRun(new Date(now - durationMs))?.getTime();
  return opens !== undefined && opens > now ? opens : undefined;
}
