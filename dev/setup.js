// Installs the dependencies if they are absent or older than the lock file, and builds.
// Plain JavaScript, because it runs before anything is installed.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

/** @param {string} file */
const modified = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

const installed = modified('node_modules/.package-lock.json') >= modified('package-lock.json');
// `npm ci` builds too, through the prepare script.
const args = installed ? ['run', '--silent', 'build'] : ['ci', '--include=dev'];
process.exit(spawnSync('npm', args, { stdio: 'inherit' }).status ?? 1);
