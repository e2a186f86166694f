import { settingsFrom, type Settings } from '../stamping/settings.js';
import type { Lease } from './lease.js';

const ANNOTATION = 'confighash.dev/settings';

/** How a server is configured. The leader writes it on the Lease, for the commands to read. */
export interface Published extends Settings {
  version: string;
  keySecret: string;
  namespaces: string[];
}

export const publish = (published: Published) => ({ [ANNOTATION]: JSON.stringify(published) });

export function readPublished(lease: Lease | undefined): Published | undefined {
  try {
    const json = JSON.parse(lease?.metadata?.annotations?.[ANNOTATION] ?? '') as Published;
    return { ...json, ...settingsFrom(json) };
  } catch {
    return undefined;
  }
}
