import { messageOf } from '../base/errors.js';
import { performDue } from '../kube/actions.js';
import type { KubeClient } from '../kube/client/client.js';
import { hasStatus } from '../kube/client/errors.js';
import { evict, inspectPods } from '../kube/health.js';
import type { Snapshots } from '../kube/snapshots.js';
import { ownerName } from '../pinning/pins.js';
import { limitedByName } from '../support/limit.js';
import type { ControllerEvent, Effect } from './messages.js';

export type Errand = Extract<Effect, { type: 'make' | 'act' | 'inspect' | 'evict' }>;

/** Performs the effects that are about snapshots, pods and Jobs. No namespace's hold up another's. */
export class Errands {
  readonly #limit = limitedByName(2, 8);

  constructor(
    private readonly context: { client: KubeClient; snapshots?: Snapshots },
    private readonly term: AbortSignal,
    private readonly onError: (subject: object, error: unknown) => void,
  ) {}

  async perform(errand: Errand): Promise<ControllerEvent> {
    const { client, snapshots } = this.context;
    const { tracked } = errand;
    const { workload } = tracked;
    const { namespace } = workload;
    let error: string | undefined;
    const attempt = <T>(work: () => Promise<T> | undefined) =>
      this.#limit(namespace, async () => (this.term.aborted ? undefined : work())).catch(
        (thrown: unknown) => {
          // A disruption budget that makes an eviction wait is no error of the controller.
          if (!hasStatus(thrown, 429)) this.onError({ workload: tracked.id }, thrown);
          error = messageOf(thrown);
          return undefined;
        },
      );
    switch (errand.type) {
      case 'make':
        await attempt(() => snapshots?.make(namespace, ownerName(workload)));
        return { type: 'made', tracked, error };
      case 'act': {
        const job = await attempt(() => performDue(client, workload, this.term));
        return { type: 'acted', tracked, job, error };
      }
      case 'inspect':
        return {
          type: 'inspected',
          tracked,
          seen: workload,
          pods: await attempt(() => inspectPods(client, workload, this.term)),
        };
      case 'evict':
        await attempt(() => evict(client, namespace, errand.pod, this.term));
        return { type: 'evicted', tracked, report: errand.report, pod: errand.pod.name, error };
    }
  }
}
