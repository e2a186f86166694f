import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { build } from 'esbuild';
import { mustRun } from '../../dev/cluster/process.js';

/** Runs the simulation in a process of its own, with `from` replaced by `to` in a source file. */
async function simulateWith(events, file = '', from = '', to = '') {
  const outfile = join(
    mkdtempSync(join(process.env.CONFIGHASH_TEST_FOLDER, 'simulation-')),
    'main.cjs',
  );
  const contents = `import { simulate } from './test/simulation/run.js';
    simulate({ seed: 'ci', events: ${events} }).then((result) => console.log(JSON.stringify(result)));`;
  if (file) expect(readFileSync(file, 'utf8')).toContain(from);
  const load = ({ path }) =>
    file && path.endsWith(file)
      ? { contents: readFileSync(path, 'utf8').replace(from, to), loader: 'ts' }
      : undefined;
  const plugins = [
    { name: 'undo-a-fix', setup: (hooks) => hooks.onLoad({ filter: /src.*\.ts$/ }, load) },
  ];
  await build({
    stdin: { contents, resolveDir: '.' },
    bundle: true,
    platform: 'node',
    outfile,
    plugins,
  });
  return JSON.parse((await mustRun(process.execPath, [outfile])).stdout);
}

test('random operations and faults break no promise', async () => {
  const result = await simulateWith(8000);
  expect(result).toMatchObject({ violations: [], log: [] });
  expect(result.rolls).toBeGreaterThan(200);
  expect(result.halts).toBeGreaterThan(0);
  expect(result.rollbacks).toBeGreaterThan(0);
});

test.each([
  [
    'a paused canary counts as gone (W3a)',
    'src/pacing/wave-rollout.ts',
    "status.reason === 'NoPods'",
    "status.reason === 'NoPods' || progress.frozen",
  ],
  [
    'a restarted canary is forgotten (W3b)',
    'src/stamping/deploy.ts',
    'if (unfinished && isInWaves',
    'if (false && isInWaves',
  ],
  [
    'an old failure halts nothing (W3c)',
    'src/pacing/waves.ts',
    'rollout.failed &&\n',
    'rollout.failed && rollout.at >= waiting.since - 60 &&\n',
  ],
  [
    'a rollout proves keys that it does not read (W4)',
    'src/controller/waves/job.ts',
    'readsOf(WorkloadUpdate.unchanged(observed.workload, settings))(value)',
    'true',
  ],
])('the simulation finds it if %s', async (_title, ...undoing) => {
  const { violations } = await simulateWith(100_000, ...undoing);
  expect(violations.join()).toMatch(/a second canary|more rollouts than the limit/);
});
