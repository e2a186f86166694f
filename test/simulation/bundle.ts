import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { mustRun } from '../../dev/cluster/process.js';

/** Runs `simulate` in a process of its own. A mutant has `from` replaced by `to` in a source file. */
export async function simulateApart(options, { file = '', from = '', to = '' } = {}) {
  if (file && !readFileSync(file, 'utf8').includes(from)) throw new Error(`${file} lacks ${from}`);
  const folder = mkdtempSync(join(process.env.CONFIGHASH_TEST_FOLDER, 'simulation-'));
  const outfile = join(folder, 'main.cjs');
  const contents = `import { simulate } from './test/simulation/run.js';
    simulate(${JSON.stringify(options)}).then((result) => console.log(JSON.stringify(result)));`;
  const load = ({ path }) =>
    file && path.endsWith(file)
      ? { contents: readFileSync(path, 'utf8').replace(from, to), loader: 'ts' }
      : undefined;
  await build({
    stdin: { contents, resolveDir: '.' },
    bundle: true,
    platform: 'node',
    outfile,
    plugins: [{ name: 'mutate', setup: (hooks) => hooks.onLoad({ filter: /src.*\.ts$/ }, load) }],
  });
  return JSON.parse((await mustRun(process.execPath, [outfile])).stdout);
}
