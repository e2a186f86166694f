import { messageOf } from '../../base/errors.js';
import { workloadId } from '../../kinds/workload.js';
import { performDue } from '../../kube/actions.js';
import { hasStatus, unlessForbidden } from '../../kube/client/errors.js';
import { evict, listPodHealth } from '../../kube/health.js';
import { writePolicyStatus } from '../../kube/policy-status.js';
import { adoptSnapshot, deleteSnapshot, readSnapshotUsage } from '../../kube/snapshot-usage.js';
import { statusFromWebhook } from '../../operations/dry-run.js';
import { ownerName } from '../../pinning/pins.js';
import { WorkloadUpdate } from '../../stamping/update.js';
import { limitedByName } from '../../support/limit.js';
import type { Effect, Reply, Task } from '../messages.js';
import type { RunnerContext } from './context.js';

/** Performs the effects that are about pods, Jobs, snapshots and policies. No namespace's hold up another's. */
export class TaskRunner {
  readonly #limit = limitedByName(2, 8);
  readonly #tidying = limitedByName(1, 2);
  readonly #policies = limitedByName(1, 4);

  constructor(private readonly context: RunnerContext) {}

  async perform(task: Task): Promise<Reply> {
    const { client, settings, snapshots, term, onError } = this.context;
    const { workload } = task;
    const { namespace } = workload;
    let error: string | undefined;
    const attempt = <T>(work: () => Promise<T> | undefined) =>
      this.#limit(namespace, async () => (term.aborted ? undefined : work())).catch(
        (thrown: unknown) => {
          // A disruption budget that makes an eviction wait is no error of the controller.
          if (!hasStatus(thrown, 429)) onError({ workload: workloadId(workload) }, thrown);
          error = messageOf(thrown);
          return undefined;
        },
      );
    switch (task.type) {
      case 'make-snapshots':
        await attempt(() => snapshots?.make(namespace, ownerName(workload)));
        return { type: 'snapshots-written', workload, error };
      case 'copy-refusal':
        await attempt(() => snapshots?.setRefusalCopies(namespace, task.copies));
        return { type: 'snapshots-written', workload, error };
      case 'start-due': {
        const job = await attempt(() => performDue(client, workload, term));
        return { type: 'due-started', workload, job, error };
      }
      case 'list-pods': {
        // Waves may run without the right to list pods, and then go by the workloads' status.
        const pods = await attempt(() =>
          listPodHealth(client, workload, term).catch(unlessForbidden),
        );
        return { type: 'pods-listed', workload, pods, error };
      }
      case 'evict':
        await attempt(async () => {
          if (
            task.needsWebhook &&
            !(await statusFromWebhook(client, WorkloadUpdate.unchanged(workload, settings)))
          )
            throw new Error(
              "confighash's webhook is not answering, so the new pod would not be pinned",
            );
          await evict(client, namespace, task.pod, term);
        });
        return { type: 'evicted', workload, trouble: task.trouble, pod: task.pod.name, error };
    }
  }

  async writePolicyStatus(scope: string): Promise<void> {
    const { term, send, onError } = this.context;
    const hasFailed = await this.#policies(scope, () =>
      writePolicyStatus(this.context, scope, term),
    ).then(
      () => false,
      (error: unknown) => (onError({ policies: scope }, error), true),
    );
    send({ type: 'policy-status-written', scope, hasFailed });
  }

  async sweep(): Promise<void> {
    const { client, catalog, snapshots, term, send, onError } = this.context;
    for (const [namespace, known] of [...(snapshots?.known ?? [])]) {
      await readSnapshotUsage(client, catalog.kinds, namespace, [...known.values()], term).then(
        (usage) => send({ type: 'snapshot-usage', usage }),
        (error: unknown) => onError({ namespace }, error),
      );
    }
    send({ type: 'sweep-ended' });
  }

  tidy(effect: Extract<Effect, { type: 'delete-snapshot' | 'adopt-snapshot' }>): Promise<void> {
    const { client, log, term } = this.context;
    const { namespace, snapshot } = effect;
    return this.#tidying(namespace, async () => {
      if ('owner' in effect) return adoptSnapshot(client, namespace, snapshot, effect.owner, term);
      await deleteSnapshot(client, namespace, snapshot, term);
      log.info({ namespace, name: snapshot.name }, 'pruned a snapshot');
    });
  }
}
