import { workloadId, type Workload } from '../kinds/workload.js';
import type { Report } from '../reporting/events.js';
import type { Host } from './host.js';

/** Events expire after an hour, so a warning that still holds is given again after this long. */
const REPEAT_MS = 1_800_000;
/** In that time, one job gives a workload at most this many different warnings. */
const MAX_WARNINGS = 10;

/** Raises a job's Warning Events, without repeating itself. */
export class Warnings {
  /** By workload id and message: when it was last raised. */
  readonly #raised = new Map<string, Map<string, number>>();

  constructor(private readonly host: Host) {}

  /** `about` tells apart two warnings with the same words, as for a StatefulSet's pod that was made anew. */
  raise(workload: Workload, report: Report, about = ''): void {
    const { now } = this.host;
    const id = workloadId(workload);
    const recent = new Map(
      [...(this.#raised.get(id) ?? [])].filter(([, at]) => now < at + REPEAT_MS),
    );
    const name = about + report.message;
    if (recent.has(name) || recent.size >= MAX_WARNINGS) return;
    this.#raised.set(id, recent.set(name, now));
    this.host.emit({ type: 'report', workload, report });
  }

  forget(id: string): void {
    this.#raised.delete(id);
  }
}
