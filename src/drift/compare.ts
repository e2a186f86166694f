import { isDeepStrictEqual } from 'node:util';
import { at, isObject, withValue, type Json, type JsonObject } from '../base/json.js';
import { PINS, RECORD, STAMP } from '../base/names.js';
import { parseRecord } from '../stamping/record.js';
import { fieldPath, findDifferences, type Difference } from './differences.js';
import { fieldStep } from './fields.js';
import {
  ANNOTATIONS,
  declaredPart,
  isSecret,
  MANIFEST_HASH,
  manifestHash,
  TEMPLATE_ANNOTATIONS,
} from './manifest-hash.js';
import { DEFAULT_MANAGER, Ownership } from './ownership.js';
import { findSchema } from './schema.js';
import { toolMarks } from './tool-marks.js';

export interface CompareOptions {
  /** The server's answer to `GET /openapi/v3/apis/GROUP/VERSION`, or `/openapi/v3/api/v1`. */
  openapi: object;
  /** The manager that applies the manifest. The default is `kubectl`. */
  fieldManager?: string;
  /** Managers whose changes don't count while the manifest is known to be unchanged. */
  ignoreManagers?: readonly string[];
  /** Takes an equal manifest hash as proof of all that it covers. */
  trustHash?: boolean;
  /** Hears of what is declared and has no effect, and of an ignored manager's change that can't be forgiven. */
  warn?: (message: string) => void;
}

export interface Verdict {
  state: 'synced' | 'missing' | 'outdated' | 'drifted';
  /** Such as `spec.template.spec.containers[name=app].image`. */
  paths: string[];
}

/** Whether the manifest has changed since it was applied. */
type History = 'changed' | 'unchanged' | 'unknown';

const pathOf = (...names: string[]) => names.reduce(fieldPath, '');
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

  const ownership = new Ownership(actual, schema.root, options.fieldManager ?? DEFAULT_MANAGER);
  const marks = toolMarks(declared, actual, options.fieldManager ?? DEFAULT_MANAGER);
  const evidence = gatherEvidence(declared, actual, ownership.lastApplied);
  const skipped = [...marks, ...skippedPaths(declared, actual, schema.separateStatus)];
  const comparable = (object: JsonObject) =>
    skipped.reduce((rest, path) => withValue(rest, path, undefined), declaredPart(object));
  const isTrusted = options.trustHash === true && evidence.sameHash;

  const judged = findDifferences(
    comparable(withStringData(declared)),
    comparable(actual),
    schema.root,
    ownership,
  ).flatMap((difference) => {
    const { path } = difference;
    const isValue = isSecret(declared) && /^data\b/.test(path);
    if (path === STAMP_PATH) return { path, isEdit: true };
    if (isTrusted && !isValue) return [];
    const history = isValue ? evidence.secretValues : evidence.manifest;
    return isServersDoing(difference, history, ownership, options)
      ? []
      : judge(difference, history, ownership, options);
  });
  for (const key of leftoverKeys(declared, actual, ownership)) {
    if (!judged.some(({ path }) => path === pathOf('data', key)))
      options.warn?.(
        `the key ${key} is still live, since an apply never removes one that came from stringData`,
      );
  }

  const paths = [...new Set(judged.map(({ path }) => path))];
  if (evidence.newHash) return { state: 'outdated', paths: paths.length > 0 ? paths : [HASH_PATH] };
  if (paths.length === 0) return { state: 'synced', paths };
  return { state: judged.some(({ isEdit }) => isEdit) ? 'outdated' : 'drifted', paths };
}

/** Whether the server would overrule or drop the declared value again, so that an apply changes nothing. */
function isServersDoing(
  { kind, path, owned, absent, isNull, overruledBy }: Difference,
  history: History,
  ownership: Ownership,
  { warn }: CompareOptions,
): boolean {
  if (isNull) return !ownership.isServerSide;
  const inVain = (why: string) => (warn?.(`${path} has no effect: ${why}`), true);
  if (overruledBy?.isDeclared) return true;
  if (overruledBy && !absent && !ownership.held.reaches(overruledBy.steps))
    return inVain(`the server keeps ${overruledBy.steps.at(-1)?.slice(2) ?? ''} in its place`);
  // A field that is deleted by hand loses its owner, and one that the server drops doesn't.
  if (absent)
    return (
      ownership.isApplied(absent.steps) &&
      (history === 'unchanged' || absent.isGated) &&
      inVain('the server drops it')
    );
  // An edit by anyone else would have taken the field from the applier.
  return (
    kind === 'changed' &&
    history === 'unchanged' &&
    owned !== undefined &&
    ownership.isApplied(owned) &&
    inVain('the server or a webhook stores another value')
  );
}

/** A Secret's keys that the manifest doesn't have, and that no other manager has set. */
function leftoverKeys(declared: JsonObject, live: JsonObject, { held }: Ownership): string[] {
  if (!isSecret(declared)) return [];
  const isOthers = (key: string) =>
    ['data', 'stringData'].some((field) => held.reaches([fieldStep(field), fieldStep(key)]));
  const wanted = withStringData(declared);
  return Object.keys(at(live, 'data') ?? {}).filter(
    (key) => at(wanted, 'data', key) === undefined && !isOthers(key),
  );
}

/** Returns nothing if a difference doesn't count, or else whether an edit to the manifest caused it. */
function judge(
  { kind, path, owned }: Difference,
  history: History,
  ownership: Ownership,
  { ignoreManagers = [], warn }: CompareOptions,
): { path: string; isEdit: boolean }[] {
  const isOwn = kind === 'removed' || (owned !== undefined && ownership.isOwn(owned));
  // The manifest is unchanged and its own apply set the field, so the value is a server default.
  if (history === 'unchanged' && isOwn && kind !== 'changed') return [];
  const holders = owned && !isOwn && ignoreManagers.length > 0 ? ownership.holders(owned) : [];
  const ignored = holders.find((manager) => ignoreManagers.includes(manager));
  if (ignored !== undefined && history === 'unchanged') return [];
  if (ignored !== undefined && history === 'unknown') {
    warn?.(
      `${ignored} set ${path}, but nothing shows that the manifest is unchanged, so it counts`,
    );
  }
  return [{ path, isEdit: history === 'changed' || (history === 'unknown' && isOwn) }];
}

/** What the manifest hash and a client-side apply's copy of the manifest show. */
function gatherEvidence(
  declared: JsonObject,
  live: JsonObject,
  lastApplied: JsonObject | undefined,
) {
  const [carried, recorded] = [declared, live].map((each) =>
    at(each, ...ANNOTATIONS, MANIFEST_HASH),
  );
  const isUsed = carried !== undefined || recorded !== undefined || lastApplied !== undefined;
  const hash = isUsed ? manifestHash(declared) : null;
  // A manifest edited after stamping would be applied with its old hash.
  const isStale = carried !== undefined && carried !== hash;
  const sameHash = !isStale && recorded === hash;
  const newHash =
    (carried !== undefined || recorded !== undefined) && (carried ?? hash) !== recorded;

  const history = (isSame: boolean): History => (isSame ? 'unchanged' : 'changed');
  let manifest: History = isStale ? 'changed' : 'unknown';
  if (sameHash || newHash) manifest = history(sameHash);
  else if (lastApplied) manifest = history(manifestHash(lastApplied) === hash);

  let secretValues: History = manifest === 'changed' ? manifest : 'unknown';
  if (manifest === 'unchanged' && lastApplied && isSecret(declared)) {
    const [now, then] = [declared, lastApplied].map((each) => withStringData(each).data);
    secretValues = history(isDeepStrictEqual(now, then));
  }
  return { sameHash, newHash, manifest, secretValues };
}

/** A stamp counts only where the manifest sets it and no webhook overrules that. */
function skippedPaths(declared: JsonObject, live: JsonObject, separateStatus: boolean): string[][] {
  const text = at(live, ...ANNOTATIONS, RECORD);
  const renamed = parseRecord(typeof text === 'string' ? text : undefined)?.annotation;
  const counts = text === undefined && at(declared, ...TEMPLATE_ANNOTATIONS, STAMP) !== undefined;
  const stamps = counts ? [] : [STAMP, ...(renamed === undefined ? [] : [renamed])];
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
