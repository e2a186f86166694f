import { waitFor } from '../../dev/cluster/process.js';
import { CLUSTER, policyKindIn, policyPath } from '../../src/kube/policies.js';
import { POLICY_API_VERSION } from '../../src/policy/spec.js';

export const configPolicy = (name, spec, kind = 'ConfigPolicy') => ({
  apiVersion: POLICY_API_VERSION,
  kind,
  metadata: { name },
  spec,
});

/** The policies of a scene's namespace, or those of the cluster for `{ plane }` alone. */
export function policiesOf({ plane, namespace = CLUSTER }) {
  const request = (method, name, options?) =>
    plane.client.request(method, policyPath(namespace, name), options);
  return {
    put: (name, spec) =>
      request('PATCH', name, {
        query: { fieldManager: 'test', force: true },
        contentType: 'application/apply-patch+yaml',
        body: configPolicy(name, spec, policyKindIn(namespace)),
      }),
    delete: (name) => request('DELETE', name),
    /** Waits until the leader has found that reason for the present generation, and returns the condition. */
    until: (name, reason) =>
      waitFor(`${name} to be ${reason}`, async () => {
        const { metadata, status } = await request('GET', name);
        const [ready] = status.conditions;
        if (status.observedGeneration === metadata.generation && ready.reason === reason)
          return ready;
        throw new Error(JSON.stringify(status));
      }),
  };
}

/** Selects just that scene's namespace. */
export const only = ({ namespace }) => ({
  namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
});
