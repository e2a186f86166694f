// Runs test/interop in a network namespace that has only loopback. The arguments go to jest.
import { spawnSync } from 'node:child_process';
import { controlPlaneBinaries, TOOL_NAMES, toolBinary } from '../cluster/binaries.js';

/** No proxy, token or kubeconfig of the caller reaches the other projects' programs. */
const PASSED = /^(PATH|HOME|TMPDIR|TERM|CI|XDG_CACHE_HOME|KUBEBUILDER_ASSETS|CONFIGHASH_TEST_\w+)$/;

// Nothing can be downloaded from inside the namespace.
controlPlaneBinaries();
TOOL_NAMES.forEach(toolBinary);

const jest = [
  process.execPath,
  '--experimental-vm-modules',
  '--no-warnings',
  'node_modules/jest/bin/jest.js',
  '--config=jest.interop.config.js',
  ...process.argv.slice(2),
];
const namespaces = process.getuid?.() === 0 ? ['--net'] : ['--net', '--map-root-user'];
const { status, error } = spawnSync(
  'unshare',
  [...namespaces, 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...jest],
  {
    stdio: 'inherit',
    env: Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED.test(name))),
  },
);
if (error) console.error(`It needs Linux, with unshare and ip on PATH: ${error.message}`);
process.exit(status ?? 1);
