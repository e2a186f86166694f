import { isDeepStrictEqual } from 'node:util';
import { at, isObject, withValue, type Json, type JsonObject } from '../base/json.js';
import { PINS, RECORD, STAMP, MANIFEST_HASH } from '../base/names.js';
import { withoutImageVolumes } from '../kinds/gated.js';
import { workloadKindOf } from '../kinds/table.js';
import { parseRecord } from '../stamping/record/record.js';
import { fieldPath, findDifferences, type Difference } from './differences.js';
import { fieldStep } from './fields.js';
import {
  ANNOTATIONS,
  declaredPart,
  isSecret,
  manifestHash,
  TEMPLATE_ANNOTATIONS,
} from './manifest-hash.js';
import { DEFAULT_MANAGER, Ownership } from './ownership.js';
import { findSchema } from './schema.js';
import { toolMetadataPaths, withoutToolMetadata } from './tool-marks.js';

export interface CompareOptions {
  /** The server's answer to `GET /openapi/v3/apis/GROUP/VERSION`, or `/openapi/v3/api/v1`. */
  openapi: object;
  /** The manager that applies the manifest. The default is `kubectl`. */
  fieldManager?: string;
  /** Managers whose changes don't count while the manifest is known to be unchanged. */
  ignoreManagers?: readonly string[];
  /** If the manifest hashes are equal, skips the fields that the hash covers. */
  trustHash?: boolean;
  /** Called for declared fields that have no effect, and when `ignoreManagers` can't be honoured. */
  warn?: (message: string) => void;
}

export interface Verdict {
  state: 'synced' | 'missing' | 'outdated' | 'drifted';
  /** Such as `spec.template.spec.containers[name=app].image`. */
  paths: string[];
}

/** Whether the manifest has changed since it was applied. */
type ManifestChange = 'changed' | 'unchanged' | 'unknown';

/** The path of a field as a Verdict spells it. */
export const pathOf = (...names: string[]) => names.reduce(fieldPath, '');
const HASH_PATH = pathOf(...ANNOTATIONS, MANIFEST_HASH);
const STAMP_PATH = pathOf(...TEMPLATE_ANNOTATIONS, STAMP);

/** Compares a manifest with the live object, as raw JSON with its `managedFields`, if there is one. */
export function compare(
  manifest: object,
  live: object | undefined,
  options: CompareOptions,
): Verdict {
  if (!live) return { state: 'missing', paths: [] };
  const declared = JSON.parse(JSON.stringify(manifest)) as JsonObject;
  const actual = live as JsonObject;
  const schema = findSchema(options.openapi, declared);
  if (!schema) throw new Error('the OpenAPI document has no schema for this apiVersion and kind');

  const manager = options.fieldManager ?? DEFAULT_MANAGER;
  const ownership = new Ownership(actual, schema.root, manager);
  const addedByTools = toolMetadataPaths(declared, actual, manager);
  const detected = detectManifestChange(declared, actual, ownership.lastApplied, addedByTools);
  const skipped = [...addedByTools, ...skippedPaths(declared, actual, schema.separateStatus)];
  const comparable = (object: JsonObject) =>
    skipped.reduce((rest, path) => withValue(rest, path, undefined), declaredPart(object));
  const isTrusted = options.trustHash === true && detected.sameHash;

  const differences = findDifferences(
    comparable(withStringData(withoutDroppedVolumes(declared, actual, options))),
    comparable(actual),
    schema.root,
    ownership,
  ).flatMap((difference) => {
    const { path } = difference;
    const isValue = isSecret(declared) && /^data\b/.test(path);
    if (path === STAMP_PATH) return { path, isEdit: true };
    if (isTrusted && !isValue) return [];
    const change = isValue ? detected.secretValues : detected.manifest;
    return isOverriddenByServer(difference, change, ownership, options)
      ? []
      : classify(difference, change, ownership, options);
  });
  for (const key of leftoverKeys(declared, actual, ownership)) {
    if (!differences.some(({ path }) => path === pathOf('data', key)))
      options.warn?.(
        `the key ${key} is still live, since an apply never removes one that came from stringData`,
      );
  }

  const paths = [...new Set(differences.map(({ path }) => path))];
  if (detected.newHash) return { state: 'outdated', paths: paths.length > 0 ? paths : [HASH_PATH] };
  if (paths.length === 0) return { state: 'synced', paths };
  return { state: differences.some(({ isEdit }) => isEdit) ? 'outdated' : 'drifted', paths };
}

/** The server drops an image volume whole while its gate is off, and its schema doesn't say so. */
function withoutDroppedVolumes(declared: JsonObject, live: JsonObject, { warn }: CompareOptions) {
  const kind = workloadKindOf(declared);
  const rest = kind ? withoutImageVolumes(kind, declared, live) : declared;
  if (rest !== declared) warn?.('its image volumes have no effect: the server drops them');
  return rest;
}

/** Whether applying again would change nothing, because the server overrides or drops the value. */
function isOverriddenByServer(
  { kind, path, owned, absent, isNull, successor }: Difference,
  change: ManifestChange,
  ownership: Ownership,
  { warn }: CompareOptions,
): boolean {
  if (isNull) return !ownership.isServerSide;
  const noEffect = (why: string) => (warn?.(`${path} has no effect: ${why}`), true);
  if (successor?.isDeclared) return true;
  if (successor && !absent && !ownership.others.has(successor.steps))
    return noEffect(`the server keeps ${successor.steps.at(-1)?.slice(2) ?? ''} in its place`);
  // A field deleted by hand loses its owner. A field that the server dropped is still owned.
  if (absent)
    return (
      ownership.isApplied(absent.steps) &&
      (change === 'unchanged' || absent.isGated) &&
      noEffect('the server drops it')
    );
  // The applier still owns the field, so no other client has edited it.
  return (
    kind === 'changed' &&
    change === 'unchanged' &&
    owned !== undefined &&
    ownership.isApplied(owned) &&
    noEffect('the server or a webhook stores another value')
  );
}

/** A Secret's keys that the manifest doesn't have, and that no other manager has set. */
function leftoverKeys(declared: JsonObject, live: JsonObject, { others }: Ownership): string[] {
  if (!isSecret(declared)) return [];
  const isOwnedByOthers = (key: string) =>
    ['data', 'stringData'].some((field) => others.has([fieldStep(field), fieldStep(key)]));
  const wanted = withStringData(declared);
  return Object.keys(at(live, 'data') ?? {}).filter(
    (key) => at(wanted, 'data', key) === undefined && !isOwnedByOthers(key),
  );
}

/** Attributes a difference to a manifest edit (`isEdit`) or to drift. Empty if it is ignored. */
function classify(
  { kind, path, owned }: Difference,
  change: ManifestChange,
  ownership: Ownership,
  { ignoreManagers = [], warn }: CompareOptions,
): { path: string; isEdit: boolean }[] {
  const isOwn = kind === 'removed' || (owned !== undefined && ownership.isOwn(owned));
  // The manifest is unchanged and its own apply set the field, so the value is a server default.
  if (change === 'unchanged' && isOwn && kind !== 'changed') return [];
  const owners = owned && !isOwn && ignoreManagers.length > 0 ? ownership.otherOwners(owned) : [];
  const ignored = owners.find((manager) => ignoreManagers.includes(manager));
  if (ignored !== undefined && change === 'unchanged') return [];
  if (ignored !== undefined && change === 'unknown') {
    warn?.(
      `${ignored} set ${path}, but nothing shows that the manifest is unchanged, so it counts`,
    );
  }
  return [{ path, isEdit: change === 'changed' || (change === 'unknown' && isOwn) }];
}

/** Works out whether the manifest changed, from its hash and from last-applied-configuration. */
function detectManifestChange(
  declared: JsonObject,
  live: JsonObject,
  lastApplied: JsonObject | undefined,
  addedByTools: string[][],
) {
  const [declaredHash, liveHash] = [declared, live].map((each) =>
    at(each, ...ANNOTATIONS, MANIFEST_HASH),
  );
  const isUsed = declaredHash !== undefined || liveHash !== undefined || lastApplied !== undefined;
  const hash = isUsed ? manifestHash(declared) : null;
  // A manifest edited after stamping would be applied with its old hash.
  const isStale = declaredHash !== undefined && declaredHash !== hash;
  const sameHash = !isStale && liveHash === hash;
  const newHash =
    (declaredHash !== undefined || liveHash !== undefined) && (declaredHash ?? hash) !== liveHash;

  const change = (isSame: boolean): ManifestChange => (isSame ? 'unchanged' : 'changed');
  let manifest: ManifestChange = isStale ? 'changed' : 'unknown';
  if (sameHash || newHash) manifest = change(sameHash);
  else if (lastApplied) {
    // Argo CD adds its marks before it applies, so they are in last-applied-configuration.
    const hashOf = (each: JsonObject) => manifestHash(withoutToolMetadata(each, addedByTools));
    manifest = change(hashOf(lastApplied) === hashOf(declared));
  }

  let secretValues: ManifestChange = manifest === 'changed' ? manifest : 'unknown';
  if (manifest === 'unchanged' && lastApplied && isSecret(declared)) {
    const [now, then] = [declared, lastApplied].map((each) => withStringData(each).data);
    secretValues = change(isDeepStrictEqual(now, then));
  }
  return { sameHash, newHash, manifest, secretValues };
}

/** The paths to leave out. A stamp is compared only if the manifest, not the webhook, sets it. */
function skippedPaths(declared: JsonObject, live: JsonObject, separateStatus: boolean): string[][] {
  const text = at(live, ...ANNOTATIONS, RECORD);
  const renamed = parseRecord(typeof text === 'string' ? text : undefined)?.annotation;
  const isCompared =
    text === undefined && at(declared, ...TEMPLATE_ANNOTATIONS, STAMP) !== undefined;
  const stamps = isCompared ? [] : [STAMP, ...(renamed === undefined ? [] : [renamed])];
  return [
    ...[...stamps, PINS].map((name) => [...TEMPLATE_ANNOTATIONS, name]),
    ...(separateStatus ? [['status']] : []),
  ];
}

/** The server moves a Secret's `stringData` into `data`. */
function withStringData(object: JsonObject): JsonObject {
  const { stringData, ...rest } = object;
  if (!isSecret(object) || !isObject(stringData)) return object;
  const encoded = Object.entries(stringData).map(([key, value]): [string, Json] => [
    key,
    typeof value === 'string' ? Buffer.from(value).toString('base64') : value,
  ]);
  const data = { ...(isObject(rest.data) ? rest.data : {}), ...Object.fromEntries(encoded) };
  return { ...rest, data };
}
