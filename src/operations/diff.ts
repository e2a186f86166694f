import pMap from 'p-map';
import type { Warn } from '../base/annotations.js';
import { messageOf, UserError } from '../base/errors.js';
import { compare, type CompareOptions, type Verdict } from '../drift/compare.js';
import type { Manifest } from '../manifests/objects.js';
import {
  describeEncrypted,
  isWhollyEncrypted,
  WHOLLY_ENCRYPTED,
  withLiveValues,
} from '../manifests/sops.js';
import type { LiveObjects } from './live-objects.js';

const PARALLEL_READS = 6;

export const DIFF_STATES = ['synced', 'missing', 'outdated', 'drifted', 'orphaned'] as const;

export interface DiffItem extends Omit<Verdict, 'state'> {
  state: (typeof DIFF_STATES)[number];
  kind: string;
  namespace: string;
  name: string;
}

/** Compares each manifest with its live object. */
export function diffManifests(
  manifests: Manifest[],
  cluster: LiveObjects,
  options: Pick<CompareOptions, 'fieldManager' | 'ignoreManagers' | 'trustHash'>,
  { warn, note }: { warn: Warn; note: Warn },
): Promise<DiffItem[]> {
  async function diffOne({ object }: Manifest): Promise<DiffItem> {
    const { kind } = object;
    if (isWhollyEncrypted(object)) throw new UserError(WHOLLY_ENCRYPTED);
    const { name, namespace, live } = await cluster.read(object);
    const readable = live && withLiveValues(object, live);
    if (readable) note(describeEncrypted(`${kind} ${name}`));
    const verdict = compare(readable ?? object, live, {
      ...options,
      openapi: live ? await cluster.openapi(object) : {},
      warn: (text) => warn(`${kind} ${name}: ${text}`),
    });
    return { kind, namespace, name, ...verdict };
  }
  return pMap(
    manifests,
    (manifest) =>
      diffOne(manifest).catch((error: unknown) => {
        throw new UserError(`${manifest.origin}: ${messageOf(error)}`);
      }),
    { concurrency: PARALLEL_READS },
  );
}
