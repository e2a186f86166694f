import { describePod } from '../../../src/kinds/pod.js';
import { resultOf } from '../../../src/operations/wait.js';
import { healthOf } from '../../../src/rollout/pod-health.js';
import { evaluate } from '../../../src/stamping/rule.js';
import { withPods } from '../../../src/status/pods.js';
import { workloadStatus } from '../../../src/status/workload.js';
import { podObject } from '../cluster/kubelet.js';

/** One look of `confighash wait deploy/web`: `done`, `waiting`, `failed` or `unknown`. */
export function waitResult({ api, webhook, clock }, name) {
  const update = webhook.unchanged(name);
  const evaluation = evaluate(update, webhook.readFor(update));
  const { namespace } = evaluation.facts;
  const status = workloadStatus({ update, namespace, evaluation }, clock.now);
  const pods = api
    .podsOf(name)
    .map(podObject)
    .map((pod) => ({ ...describePod(pod), health: healthOf(pod) }));
  return resultOf(
    withPods(status, pods, () => ({ byStamp: true }), clock.now),
    true,
  );
}
