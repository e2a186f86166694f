import { spawnSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import { controlPlaneBinaries, TOOL_NAMES, toolBinary } from '../cluster/binaries.js';

/** No proxy, token or kubeconfig of the caller reaches the other projects' programs. */
const PASSED = /^(PATH|HOME|TMPDIR|TERM|CI|XDG_CACHE_HOME|KUBEBUILDER_ASSETS|CONFIGHASH_TEST_\w+)$/;

export const hasOnlyLoopback = () =>
  Object.keys(networkInterfaces()).every((name) => name === 'lo');

/** Runs Node with these arguments in a network namespace that has only loopback. Returns its exit code. */
export function runOnLoopback(args: string[]): number {
  // Nothing can be downloaded from inside the namespace.
  controlPlaneBinaries();
  TOOL_NAMES.forEach(toolBinary);
  const namespaces = process.getuid?.() === 0 ? ['--net'] : ['--net', '--map-root-user'];
  const { status, error } = spawnSync(
    'unshare',
    [...namespaces, 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', process.execPath, ...args],
    {
      stdio: 'inherit',
      env: Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED.test(name))),
    },
  );
  if (error) console.error(`It needs Linux, with unshare and ip on PATH: ${error.message}`);
  return status ?? 1;
}
