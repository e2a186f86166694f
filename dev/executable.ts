// Builds the command as one executable for Linux, out of the Node that runs this script:
//   npm run executable [FOLDER]
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { build } from 'esbuild';
import { COMMAND, licences } from './bundle.js';

/** Node's documentation gives this name for the flag that tells it of an embedded script. */
const FUSE = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2';

if (process.platform !== 'linux')
  throw new Error('The executable is for Linux; use npm elsewhere.');

const folder = resolve(process.argv[2] ?? 'release');
const name = `confighash-linux-${process.arch === 'x64' ? 'amd64' : process.arch}`;
const file = join(folder, name);
const work = mkdtempSync(join(tmpdir(), 'confighash-'));
const node = (...args: string[]) =>
  execFileSync(process.execPath, args, { cwd: work, stdio: 'inherit' });

try {
  // An embedded script must be one CommonJS file, and with a code cache it can't use `import()`.
  const supported = { 'dynamic-import': false };
  const { metafile } = await build({ ...COMMAND, format: 'cjs', outdir: work, supported });
  const config = {
    main: 'confighash.js',
    output: 'blob',
    useCodeCache: true,
    disableExperimentalSEAWarning: true,
  };
  writeFileSync(join(work, 'config.json'), JSON.stringify(config));
  node('--experimental-sea-config', 'config.json');
  mkdirSync(folder, { recursive: true });
  copyFileSync(process.execPath, file);
  const postject = createRequire(import.meta.url).resolve('postject/dist/cli.js');
  node(postject, file, 'NODE_SEA_BLOB', 'blob', '--sentinel-fuse', FUSE);

  const sum = createHash('sha256').update(readFileSync(file)).digest('hex');
  writeFileSync(`${file}.sha256`, `${sum}  ${name}\n`);
  // Node's own archives have its licence above `bin`.
  const own = ['LICENSE', join(dirname(process.execPath), '../LICENSE')].filter((each) =>
    existsSync(each),
  );
  const texts = [...own.map((each) => readFileSync(each, 'utf8')), licences(metafile)];
  writeFileSync(`${file}.licenses.txt`, texts.join('\n\n'));
} finally {
  rmSync(work, { recursive: true });
}
