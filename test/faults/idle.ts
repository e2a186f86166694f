import { isDeepStrictEqual } from 'node:util';
import { recordOf } from '../support/objects.js';

/**
 * Whether confighash is done with this version of a workload: it is not queued for a wave, and one more
 * call of the webhook would change nothing. This tells the models when to look, never what is right.
 */
export async function isIdle(scene, stored, { mayQueue = false } = {}) {
  if (!mayQueue && recordOf(stored)?.waiting?.reason === 'queue') return false;
  const after = await scene.plane.client.request('PATCH', scene.path(stored), {
    contentType: 'application/merge-patch+json',
    body: {},
    query: { dryRun: 'All' },
  });
  return isDeepStrictEqual(
    [stored.metadata.annotations, stored.spec],
    [after.metadata.annotations, after.spec],
  );
}
