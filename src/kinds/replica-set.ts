// A ReplicaSet's pod template is its workload's, with some additions by the workload's controller.
import { at, entriesOf, parseJson, withValue, type Json, type JsonObject } from '../base/json.js';

/** Argo Rollouts lists here what it has added for `stableMetadata`, `canaryMetadata` and the like. */
const EPHEMERAL = 'rollout.argoproj.io/ephemeral-metadata';
const TEMPLATE = ['spec', 'template'];
const ANTI_AFFINITY = [...TEMPLATE, 'spec', 'affinity', 'podAntiAffinity'];

/** A ReplicaSet without those additions. `hashLabel` is the label that names it. */
export function withoutAdditions(replicaSet: object, hashLabel: string): JsonObject {
  const listed = at(replicaSet, 'metadata', 'annotations', EPHEMERAL);
  const ephemeral = entriesOf(typeof listed === 'string' ? parseJson(listed) : undefined);
  const added = ephemeral.flatMap(([field, all]) => entriesOf(all).map(([key]) => [field, key]));
  let object = replicaSet as JsonObject;
  for (const path of [['labels', hashLabel], ...added])
    object = withValue(object, [...TEMPLATE, 'metadata', ...path], undefined);

  // For `antiAffinity`, Argo adds a term that selects the stable pods by their hash.
  const isOwn = (term: Json) =>
    !JSON.stringify(term).includes('"key":"rollouts-pod-template-hash"');
  for (const [field, terms] of entriesOf(at(object, ...ANTI_AFFINITY)))
    object = withValue(object, [...ANTI_AFFINITY, field], [terms].flat().filter(isOwn));
  return object;
}
