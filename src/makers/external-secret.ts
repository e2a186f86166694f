// The ExternalSecret of the External Secrets Operator.
import { createHash } from 'node:crypto';
import { unixTime } from '../base/duration.js';
import { at, entriesOf, type Json } from '../base/json.js';
import { writtenAt } from '../base/managers.js';
import type { KubeObject, Strings } from '../base/objects.js';
import { sourceKindOf } from '../sources/kinds.js';
import { conditionOf, listAt, madeSecret, syncBy, textAt, type Made, type Sync } from './maker.js';

/** With these settings the operator never updates a Secret that exists. */
function syncsOnce(object: KubeObject): boolean {
  const policy = textAt(object, 'spec', 'refreshPolicy') ?? 'Periodic';
  const hasNoInterval = /^(?:0+[a-zµ]*)+$/.test(textAt(object, 'spec', 'refreshInterval') ?? '');
  const isImmutable = at(object, 'spec', 'target', 'immutable') === true;
  return isImmutable || policy === 'CreatedOnce' || (policy === 'Periodic' && hasNoInterval);
}

/** Whether annotating it is the way to have new values fetched. */
const syncsOnRequest = (object: KubeObject) =>
  at(object, 'spec', 'refreshPolicy') === 'OnChange' ||
  Object.keys(object.metadata?.annotations ?? {}).some((name) => name.endsWith('force-sync'));

export function madeByExternalSecret(object: KubeObject): Made | undefined {
  const target = at(object, 'spec', 'target');
  const policy = textAt(target, 'creationPolicy') ?? 'Owner';
  const manifest = at(target, 'manifest');
  const kind = manifest
    ? sourceKindOf({ apiVersion: at(manifest, 'apiVersion'), kind: at(manifest, 'kind') })
    : 'secret';
  if (!kind || policy === 'None') return undefined;
  return madeSecret(textAt(target, 'name') ?? object.metadata?.name, {
    kind,
    isShared: policy.endsWith('Merge'),
    isOwned: policy === 'Owner',
    ...(syncsOnce(object) ? { inert: /^/ } : keysOf(object)),
  });
}

function keysOf(object: KubeObject): Partial<Made> {
  const template = at(object, 'spec', 'target', 'template');
  const rendered = entriesOf(at(template, 'data'));
  const hasTemplateFrom = listAt(template, 'templateFrom').length > 0;
  const isTemplated = rendered.length > 0 || hasTemplateFrom;
  // A template's keys replace the fetched ones, unless it is told to merge.
  const keepsFetched = !isTemplated || at(template, 'mergePolicy') === 'Merge';
  const fetched = listAt(object, 'spec', 'data').flatMap((entry): [string, Json][] => {
    const key = textAt(entry, 'secretKey');
    return key !== undefined && keepsFetched ? [[key, withoutDefaults(entry)]] : [];
  });
  const dataFrom = listAt(object, 'spec', 'dataFrom');
  // Any change to the object makes the operator fetch, and a generator gives a new value each time.
  const fetchesNew =
    syncsOnRequest(object) || dataFrom.some((each) => at(each, 'sourceRef', 'generatorRef'));
  const keys = new Map([...fetched, ...rendered]);
  return {
    keys,
    hasUnknownKeys: hasTemplateFrom || (keepsFetched && dataFrom.length > 0) || keys.size === 0,
    inert: fetchesNew
      ? /^status\b/
      : isTemplated
        ? INERT
        : new RegExp(`${INERT.source}|^spec\\.data\\b`),
  };
}

const INERT =
  /^(?:metadata|spec\.(?:refreshInterval|syncWindows|target\.(?:\w+Policy|template\.metadata)))\b/;

/** What the CRD of one version or another fills into an entry of `spec.data`. */
const DEFAULTS = new Map<string, Json>([
  ['conversionStrategy', 'Default'],
  ['decodingStrategy', 'None'],
  ['metadataPolicy', 'None'],
  ['nullBytePolicy', 'Ignore'],
]);

const withoutDefaults = (entry: Json) =>
  JSON.parse(JSON.stringify(entry), (name, value: Json) =>
    DEFAULTS.get(name) === value ? undefined : value,
  ) as Json;

export function syncOfExternalSecret(object: KubeObject): Sync {
  const ready = conditionOf(object, 'Ready');
  // The generation that was last synced, and a hash of its labels and annotations.
  const [generation, hash = ''] =
    textAt(object, 'status', 'syncedResourceVersion')?.split('-') ?? [];
  const isCurrent =
    Number(generation) === object.metadata?.generation &&
    (!syncsOnRequest(object) || hasSeenMetadata(object, hash));
  // Ready is true, too, while there is no Secret to merge into, and after the provider lost it.
  const reason = textAt(ready, 'reason') ?? '';
  if (/(?:Missing|Deleted)$/.test(reason)) return { isSynced: false, reason };
  if (isCurrent || generation === undefined || !syncsOnce(object)) return syncBy(ready, isCurrent);
  return { ...syncBy(ready, true), caveat: 'it syncs only once, and has changed since' };
}

/** The hash is the SHA3-224 of the two maps as Go prints them. For any other, go by the time. */
function hasSeenMetadata(object: KubeObject, hash: string): boolean {
  const { metadata } = object;
  const printed = (map: Strings = {}) => {
    const pairs = Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));
    return `map[${pairs.map((pair) => pair.join(':')).join(' ')}]`;
  };
  const expected = createHash('sha3-224')
    .update(`{annotations:${printed(metadata?.annotations)} labels:${printed(metadata?.labels)}}`)
    .digest('hex');
  if (hash.length === expected.length) return hash === expected;
  const refreshedAt = unixTime(textAt(object, 'status', 'refreshTime'));
  return refreshedAt >= writtenAt(metadata, ['metadata', 'annotations']);
}
