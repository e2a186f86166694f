import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { waitFor } from '../../dev/cluster/process.js';
import { CONFIGHASH } from '../../dev/cluster/replica.js';
import { runExamples } from '../../dev/demo/pods.js';
import { serveAsChart } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';

const BLOCKS = /(<!-- not run -->\n\n)?```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?/gs;

/** The lines of some output, without what differs from run to run. */
const linesOf = (text) =>
  text
    .replace(/\d{4}-[\d-]+T[\d:]+Z/g, 'TIME')
    .split('\n')
    .map((line) => line.trim().replace(/ +/g, ' '))
    .filter(Boolean);

needs(
  'control-plane',
  'helm3',
  'helm4',
)('the guides', () => {
  const cluster = useCluster({ own: true });
  let kubelet, options;

  beforeAll(async () => {
    const { plane } = cluster;
    await serveAsChart(cluster, { pinning: ['configmaps'], maxConcurrentRollouts: 5 });
    const [bin, cwd] = ['bin', 'clone'].map((name) => join(plane.folder, name));
    mkdirSync(bin);
    for (const [name, target] of Object.entries({
      confighash: CONFIGHASH,
      kubectl: plane.binaries.kubectl,
      helm: toolBinary('helm4'),
    }))
      symlinkSync(target, join(bin, name));
    cpSync('examples', join(cwd, 'examples'), { recursive: true });
    options = { cwd, env: { PATH: bin + delimiter + process.env.PATH } };
    kubelet = await runExamples(plane);
  });
  afterAll(() => kubelet?.stop());

  async function follow(script, shown) {
    const { code, stdout } = await cluster.plane.run(
      'bash',
      ['-ec', `set -o pipefail; exec 2>&1\n${script}`],
      options,
    );
    const wanted = linesOf(shown);
    const lacking = linesOf(stdout).reduce(
      (rest, line) => (line === rest[0] ? rest.slice(1) : rest),
      wanted,
    );
    if (code !== 0 || lacking.length > 0)
      throw new Error(
        `${script}exited with ${code}, and printed:\n${stdout}\nwithout: ${lacking[0]}`,
      );
    return true;
  }

  test.each([
    'first-roll',
    'rotate-a-secret',
    'risky-config',
    'tools-and-clouds',
    'gate-a-pull-request',
    'troubleshooting',
  ])('%s works as it is written', async (name) => {
    const blocks = [...readFileSync(`docs/guides/${name}.md`, 'utf8').matchAll(BLOCKS)].filter(
      ([, isSkipped]) => !isSkipped,
    );
    expect(blocks.length).toBeGreaterThan(0);
    for (const [, , script, shown = ''] of blocks) {
      // A reader takes a moment between steps, so one that only looks may be tried again.
      if (/^\S+ -n \w+ (?:why|history|get) .*\n$/.test(script))
        await waitFor('its output', () => follow(script, shown), 15_000);
      else await follow(script, shown);
    }
  });
});
