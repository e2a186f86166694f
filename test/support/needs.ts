import { existsSync } from 'node:fs';
import { describe, test } from '@jest/globals';
import { CORPUS } from './corpus.js';

const unavailable = JSON.parse(process.env.CONFIGHASH_TEST_UNAVAILABLE ?? '{}');

/**
 * A `describe` for tests that need 'control-plane', 'real-node', 'earlier-release', 'corpus', 'linux', a tool of
 * dev/cluster/binaries.ts or a project of dev/interop/neighbours.ts. Without it they are skipped, and the
 * run says so.
 */
export function needs(...wanted) {
  const lacking = wanted.find((need) =>
    need === 'corpus' ? !existsSync(CORPUS) : need in unavailable,
  );
  return (title, body) =>
    lacking ? describe.skip(`${title} [skipped: ${lacking}]`, body) : describe(title, body);
}

/** Kubernetes 1.29 has no admission policies yet. */
export const withPolicies = process.env.CONFIGHASH_TEST_KUBERNETES?.startsWith('1.29')
  ? test.skip
  : test;
