// Runs test/interop in a network namespace that has only loopback. The arguments go to jest.
import { runOnLoopback } from './loopback.js';

const jest = ['node_modules/jest/bin/jest.js', '--config=jest.interop.config.js'];
const args = ['--experimental-vm-modules', '--no-warnings', ...jest, ...process.argv.slice(2)];
process.exit(runOnLoopback(args));
