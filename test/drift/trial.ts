import { isDeepStrictEqual } from 'node:util';
import { ApiError } from '../../src/kube/client/errors.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { seeded } from '../faults/random.js';
import { genes } from './genes.js';
import { manifestOf, TEMPLATES } from './templates.js';

/** Random edits can make an invalid object. */
function refused(error) {
  if (error instanceof ApiError && error.status === 422) return undefined;
  throw error;
}

function stored({ metadata, ...rest }) {
  return {
    ...rest,
    metadata: { ...metadata, managedFields: 0, resourceVersion: 0, generation: 0 },
  };
}

/** Every path to a field or an item that a person could delete. */
function pathsIn(value, path = []) {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value)
    .filter(([key]) => path.length > 0 || !['apiVersion', 'kind', 'status'].includes(key))
    .filter(([key]) => path.join() !== 'metadata' || /labels|annotations|finalizers/.test(key))
    .flatMap(([key, below]) => [[...path, key], ...pathsIn(below, [...path, key])])
    .filter((each) => each.join() !== 'metadata');
}

const pointer = (path) => path.map((key) => `/${key.replaceAll('/', '~1')}`).join('');

/**
 * Applies a generated manifest, edits it or the live object or both, and asks the server whether a
 * forced apply would change anything. Undefined if the server refuses the first manifest.
 */
export async function runTrial(client, namespace, kind, seed) {
  const random = seeded(`${kind}/${seed}`);
  const name = `t${seed}`;
  const [apiVersion, resource] = TEMPLATES[kind];
  const path = resourcePath(apiVersion, resource, namespace, name);
  const apply = (body, fieldManager, dryRun?) =>
    client
      .request('PATCH', path, {
        query: { fieldManager, force: true, dryRun },
        contentType: 'application/apply-patch+yaml',
        body,
      })
      .catch(refused);
  const patch = (type, body) =>
    client
      .request('PATCH', path, {
        query: { fieldManager: 'editor' },
        contentType: `application/${type}-patch+json`,
        body,
      })
      .catch(refused);

  const first = genes(`${kind}/${seed}`);
  const original = manifestOf(kind, name, first);
  const variant = (salt) => {
    const numbers = [...Array(first.count()).keys()];
    for (let attempt = 0; ; attempt++) {
      const edits = new Map([[random.pick(numbers), `${salt}${attempt}`]]);
      const edited = manifestOf(kind, name, genes(`${kind}/${seed}`, edits));
      if (!isDeepStrictEqual(edited, original)) return edited;
    }
  };
  const applied = await apply(original, 'kubectl');
  if (!applied) return undefined;

  const [editsManifest, liveEdit] = random.weighted([
    [1, [false, undefined]],
    [6, [true, undefined]],
    ...['apply', 'merge', 'delete'].flatMap((how) => [
      [1, [false, how]],
      [1, [true, how]],
    ]),
  ]);
  if (liveEdit === 'apply') await apply(variant('live'), 'editor');
  if (liveEdit === 'merge') await patch('merge', variant('live'));
  const target = liveEdit === 'delete' && random.pick(pathsIn(applied));
  if (target) await patch('json', [{ op: 'remove', path: pointer(target) }]);

  const manifest = editsManifest ? variant('manifest') : original;
  const live = await client.request('GET', path);
  const result = await apply(manifest, 'kubectl', 'All');
  // A refusal is of a change too, such as one to an immutable field.
  const changes = !result || !isDeepStrictEqual(stored(result), stored(live));
  return { seed, liveEdit, original, manifest, live, result, changes };
}
