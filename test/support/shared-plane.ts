import { existsSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ControlPlane } from '../../dev/cluster/control-plane.js';
import { waitFor } from '../../dev/cluster/process.js';
import { resourcePath } from '../../src/kube/paths.js';

/** What the API server writes for itself at any time. */
const ITS_OWN = /^\/registry\/(?:masterleases|ranges|leases\/kube-system)\//;

async function etcd(plane, method, body) {
  const url = `${plane.etcdUrl}/v3/kv/${method}`;
  const answer = await fetch(url, { method: 'POST', body: JSON.stringify(body) });
  if (!answer.ok) throw new Error(`etcd refused ${method}: ${await answer.text()}`);
  return answer.json();
}

async function storedKeys(plane) {
  const range = { key: btoa('/registry/'), range_end: btoa('/registry0'), keys_only: true };
  return (await etcd(plane, 'range', range)).kvs.map(({ key }) => key);
}

/**
 * The API server of this jest worker, which its suites use one after another. Each finds it as new:
 * what the last one left is deleted straight from etcd, which takes no controller and no finalizer.
 */
export async function sharedPlane({ controllers = true }) {
  const parent = process.env.CONFIGHASH_TEST_FOLDER;
  const file = join(parent, `plane-${process.pid}.json`);
  if (!existsSync(file)) {
    const booted = await ControlPlane.start({ audit: true, controllers: false, parent });
    await waitFor('its first objects', () =>
      booted.client.get(resourcePath('v1', 'services', 'default', 'kubernetes')),
    );
    writeFileSync(file, JSON.stringify({ keys: await storedKeys(booted), access: booted.share() }));
  }
  const { access, keys } = JSON.parse(readFileSync(file, 'utf8'));
  const plane = new ControlPlane(access);
  const original = new Set(keys);
  const left = (await storedKeys(plane)).filter((k) => !original.has(k) && !ITS_OWN.test(atob(k)));
  // A transaction takes at most 128 operations.
  for (let start = 0; start < left.length; start += 128) {
    const success = left
      .slice(start, start + 128)
      .map((key) => ({ request_delete_range: { key } }));
    await etcd(plane, 'txn', { success });
  }
  truncateSync(plane.auditLog);
  if (controllers) await plane.restartControllers();
  return plane;
}
