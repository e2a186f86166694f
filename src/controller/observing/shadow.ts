// Under `--observe` nothing is written to a workload. The record and the stamp that it would have are
// kept on the leader's own copy of it, so that the real rule and the real jobs run unchanged.
import { DUE, PINS, RECORD, REFUSED, STAMP } from '../../base/names.js';
import type { Strings } from '../../base/objects.js';
import { workloadId, type Workload } from '../../kinds/workload.js';
import type { Decision } from '../../stamping/decision.js';
import type { Evaluation } from '../../stamping/rule.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent, Effect } from '../messages.js';
import type { Cluster } from '../observed/cluster.js';

type Written = Pick<Decision, 'record' | 'stamps'>;

export class ShadowJob implements Job {
  /** By the workload's uid. */
  readonly #writes = new Map<string, Evaluation>();
  readonly #stampNames: string[];
  #startedAt: number | undefined;

  constructor(
    private readonly host: Host,
    private readonly cluster: Cluster,
  ) {
    this.#stampNames = [host.options.settings.annotation, STAMP];
  }

  /** What the controller is told in place of a watch event. */
  incoming(event: ControllerEvent): ControllerEvent {
    // Records end with the term, so to this leader every namespace has only just been enabled.
    const enabledAt = (this.#startedAt ??= Math.floor(this.host.now / 1000));
    if (event.type === 'namespace')
      return { ...event, namespace: event.namespace && { ...event.namespace, enabledAt } };
    if (event.type !== 'workload') return event;
    const known = this.#known(event.workload);
    const stamps = Object.entries(known?.templateAnnotations ?? {});
    const workload = this.#with(event.workload, {
      record: known?.annotations[RECORD],
      stamps: Object.fromEntries(stamps.filter(([name]) => this.#stampNames.includes(name))),
    });
    return { ...event, workload };
  }

  /** What the runner is asked to do in place of an effect, if anything. */
  outgoing(effect: Effect): Effect[] {
    if (effect.type === 'report') return [];
    if (effect.type !== 'write') return [effect];
    const { uid } = effect.evaluation.update.incoming;
    this.#writes.set(uid, effect.evaluation);
    return [{ type: 'timer', timer: { name: 'shadow', uid }, at: this.host.now }];
  }

  onEvent(event: ControllerEvent): void {
    if (event.type !== 'timer' || event.timer.name !== 'shadow') return;
    const evaluation = this.#writes.get(event.timer.uid);
    if (!evaluation) return;
    this.#writes.delete(event.timer.uid);
    const { incoming: workload } = evaluation.update;
    const known = this.#known(workload);
    if (known)
      this.host.send({ type: 'workload', workload: this.#with(known, evaluation.decision) });
    this.host.send({ type: 'written', workload, result: { type: 'done' } });
  }

  #known(workload: Workload): Workload | undefined {
    const known = this.cluster.workloads.get(workloadId(workload))?.workload;
    return known?.uid === workload.uid ? known : undefined;
  }

  /** Whatever an earlier installation has left on the workload is left aside. */
  #with(workload: Workload, { record, stamps }: Written): Workload {
    const recorded = (annotations: Strings) => ({
      ...without(annotations, [RECORD, REFUSED, DUE]),
      ...(record !== undefined && { [RECORD]: record }),
    });
    const { annotations, templateAnnotations, referencedBy } = workload;
    return {
      ...workload,
      annotations: recorded(annotations),
      templateAnnotations: {
        ...without(templateAnnotations, [...this.#stampNames, PINS]),
        ...stamps,
      },
      ...(referencedBy && {
        referencedBy: {
          ...referencedBy,
          own: { ...referencedBy.own, annotations: recorded(referencedBy.own.annotations) },
        },
      }),
    };
  }
}

const without = (annotations: Strings, names: string[]): Strings =>
  Object.fromEntries(Object.entries(annotations).filter(([name]) => !names.includes(name)));
