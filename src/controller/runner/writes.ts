import { messageOf } from '../../base/errors.js';
import { workloadId } from '../../kinds/workload.js';
import { hasStatus, isPermanentError } from '../../kube/client/errors.js';
import { retryRequest } from '../../kube/client/retry.js';
import type { WorkloadClient } from '../../kube/workloads.js';
import type { Evaluation } from '../../stamping/rule.js';
import { deliver, type WriteResult, type Writer } from '../rolls/deliver.js';
import type { RunnerContext } from './context.js';

/** Performs a `write` effect. */
export async function performWrite(
  { keys, namespaces, reader, term, onError }: RunnerContext,
  workloads: WorkloadClient,
  evaluation: Evaluation,
): Promise<WriteResult> {
  const writer: Writer = {
    patch: (...request) => workloads.patch(...request),
    annotate: (...request) => workloads.annotate(...request),
    async read(update) {
      await keys.refresh();
      const key = keys.current;
      const namespace = await namespaces.fresh(update.incoming.namespace);
      if (!namespace) return undefined;
      const sources = await reader.readFor(update.under(namespace), key);
      return { key, namespace, sources, now: Date.now() };
    },
  };
  const { update, facts, decision } = evaluation;
  try {
    return await deliver(writer, evaluation);
  } catch (error) {
    if (hasStatus(error, 404) && error.reason === 'NotFound') return { type: 'gone' };
    onError({ workload: workloadId(update.incoming) }, error);
    // A write that failed may still have been stored, so its turn in a wave is kept until that is known.
    const isTurn = facts.intent.config !== undefined && decision.outcome === 'rolled';
    const current = isTurn
      ? retryRequest(() => workloads.get(update.incoming), { signal: term })
      : undefined;
    return {
      type: 'failed',
      workload: await current?.catch(() => undefined),
      error: messageOf(error),
      isRejected: isPermanentError(error) && !hasStatus(error, 409),
    };
  }
}
