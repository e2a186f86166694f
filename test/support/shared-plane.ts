import { existsSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ControlPlane } from '../../dev/cluster/control-plane.js';
import { waitFor } from '../../dev/cluster/process.js';
import { resourcePath } from '../../src/kube/client/paths.js';

/** What the API server writes for itself at any time. */
const ITS_OWN = /^\/registry\/(?:masterleases|ranges|leases\/kube-system)\//;

async function etcd(plane, method, body) {
  const url = `${plane.etcdUrl}/v3/kv/${method}`;
  const answer = await fetch(url, { method: 'POST', body: JSON.stringify(body) });
  if (!answer.ok) throw new Error(`etcd refused ${method}: ${await answer.text()}`);
  return answer.json();
}

/** Every entry, in pages: etcd's gateway sends at most 4 MB at once. */
async function entriesOf(plane, options = {}) {
  const range = { key: btoa('/registry/'), range_end: btoa('/registry0'), limit: 5000, ...options };
  const entries = [];
  for (let more = true; more;) {
    const page = await etcd(plane, 'range', range);
    entries.push(...page.kvs);
    more = page.more;
    range.key = btoa(`${atob(entries.at(-1).key)}\0`);
  }
  return entries.filter(({ key }) => !ITS_OWN.test(atob(key)));
}

/**
 * The API server of this jest worker, which its suites use one after another. Each finds it as new:
 * what the last one did is undone straight in etcd, which takes no controller and no finalizer.
 */
export async function sharedPlane({ controllers = true }) {
  const parent = process.env.CONFIGHASH_TEST_FOLDER;
  const file = join(parent, `plane-${process.pid}.json`);
  if (!existsSync(file)) {
    const booted = await ControlPlane.start({ audit: true, controllers: false, parent });
    await waitFor('its first objects', () =>
      booted.client.get(resourcePath('v1', 'services', 'default', 'kubernetes')),
    );
    writeFileSync(
      file,
      JSON.stringify({ content: await entriesOf(booted), access: booted.share() }),
    );
  }
  const { access, content } = JSON.parse(readFileSync(file, 'utf8'));
  const plane = new ControlPlane(access);
  const original = new Map(content.map((entry) => [entry.key, entry]));
  const undoing = (await entriesOf(plane, { keys_only: true }))
    .filter(({ key, mod_revision }) => original.get(key)?.mod_revision !== mod_revision)
    .map(({ key }) =>
      original.has(key)
        ? { request_put: { key, value: original.get(key).value } }
        : { request_delete_range: { key } },
    );
  // A transaction takes at most 128 operations.
  while (undoing.length > 0) await etcd(plane, 'txn', { success: undoing.splice(0, 128) });
  truncateSync(plane.auditLog);
  if (controllers) await plane.restartControllers();
  return plane;
}

/**
 * Stores objects straight in etcd, as a restore of it would. So they keep their UIDs, times and status,
 * and pass no webhook. It suits the built-in kinds that are stored under their plural.
 */
export async function restore(plane, objects) {
  for (const object of objects) {
    const { namespace, name } = object.metadata;
    const key = ['/registry', `${object.kind.toLowerCase()}s`, namespace, name].filter(Boolean);
    await etcd(plane, 'put', { key: btoa(key.join('/')), value: btoa(JSON.stringify(object)) });
  }
}
