// While its feature gate is off, the API server drops a field of a pod template, such as an image
// volume. It does that after admission, so each apply of such a manifest would look like a deploy.
// The sign of a dropped field is that the stored workload lacks it, and a field manager still owns it.
import { at, entriesOf, isObject, withValue, type Json, type JsonObject } from '../base/json.js';
import type { WorkloadObject } from '../base/objects.js';
import { workloadRow, type WorkloadKind } from './table.js';

/** An empty value is owned and absent too, so only these fields are taken as dropped. */
const GATED = new Set(
  `claims fileKeyRef hostUsers hostnameOverride recursiveReadOnly resizePolicy resourceClaims
  resources restartPolicy restartPolicyRules seLinuxChangePolicy stopSignal
  supplementalGroupsPolicy`.split(/\s+/),
);

const below = (trees: Json[], step: string) => trees.flatMap((tree) => at(tree, step) ?? []);
const listIn = (value: Json | undefined) => (Array.isArray(value) ? value : []);

/** Takes out of a pod spec what the stored one lacks. `owned` has each manager's fields of the stored one. */
type Drop = (spec: JsonObject, stored: Json | undefined, owned: Json[]) => Json | undefined;

const dropping =
  (drop: Drop) =>
  <T extends object>(kind: WorkloadKind, object: T, stored: WorkloadObject): T => {
    const path = [...workloadRow(kind).templatePath, 'spec'];
    const spec = at(object, ...path);
    if (!isObject(spec)) return object;
    const trees = (stored.metadata?.managedFields ?? []).flatMap(({ fieldsV1 }) => fieldsV1 ?? []);
    const owned = path.reduce<Json[]>((found, name) => below(found, `f:${name}`), trees);
    const rest = drop(spec, at(stored, ...path), owned);
    return rest === spec ? object : (withValue(object as JsonObject, path, rest) as T);
  };

/** A workload without the image volumes, or without all, that were dropped from the stored one. */
export const withoutImageVolumes = dropping(dropImageVolumes);
export const withoutDropped = dropping((spec, stored, owned) =>
  dropFields(dropImageVolumes(spec, stored, owned), stored, owned),
);

/** An image volume is dropped whole, and its mounts with it. */
function dropImageVolumes(spec: JsonObject, stored: Json | undefined, owned: Json[]): Json {
  const kept = listIn(at(stored, 'volumes')).map((each) => at(each, 'name'));
  const isOwned = (name: Json | undefined) =>
    below(below(below(owned, 'f:volumes'), `k:${JSON.stringify({ name })}`), 'f:image').length > 0;
  const dropped = listIn(spec.volumes)
    .filter((each) => at(each, 'image'))
    .map((each) => at(each, 'name'))
    .filter((name) => !kept.includes(name) && isOwned(name));
  if (dropped.length === 0) return spec;
  const without = (parent: Json, field: string) => {
    const rest = listIn(at(parent, field)).filter((each) => !dropped.includes(at(each, 'name')));
    return withValue(parent, [field], rest.length > 0 ? rest : undefined);
  };
  const result = without(spec, 'volumes');
  for (const field of ['containers', 'initContainers'].filter((each) => each in spec))
    result[field] = listIn(spec[field]).map((each) => without(each, 'volumeMounts'));
  return result;
}

/** Undefined if nothing is left of a value that the stored workload lacks. */
function dropFields(value: Json, stored: Json | undefined, owned: Json[]): Json | undefined {
  if (owned.length === 0) return value;
  if (Array.isArray(value))
    return value.map((item) => {
      const key = at(item, 'mountPath') === undefined ? 'name' : 'mountPath';
      const match = listIn(stored).find((each) => at(each, key) === at(item, key));
      const step = `k:${JSON.stringify({ [key]: at(item, key) })}`;
      return (match && dropFields(item, match, below(owned, step))) ?? item;
    });
  const all = entriesOf(value);
  if (all.length === 0) return value;
  const rest = all.flatMap(([name, member]) => {
    const [has, owners] = [at(stored, name), below(owned, `f:${name}`)];
    const isDropped = GATED.has(name) && has === undefined && owners.length > 0;
    const left = isDropped ? undefined : dropFields(member, has, owners);
    return left === undefined ? [] : [[name, left] as const];
  });
  return rest.length === 0 && stored === undefined ? undefined : Object.fromEntries(rest);
}
