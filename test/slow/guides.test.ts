import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { waitFor } from '../../dev/cluster/process.js';
import { CONFIGHASH } from '../../dev/cluster/replica.js';
import { runExamples } from '../../dev/demo/pods.js';
import { withValue } from '../../src/base/json.js';
import { serveAsChart } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';

const BLOCKS = /(?:<!-- (not run|as the team) -->\n\n)?```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?/gs;

const guide = (name) => readFileSync(`docs/guides/${name}.md`, 'utf8');

/** The chart's values that a guide sets, apart from how the pods get their image and certificate. */
const valuesIn = (name) =>
  [...guide(name).matchAll(/--set '?(?!image|tls)([\w.]+)=([^\s']+)/g)].reduce(
    (values, [, path, text]) =>
      withValue(values, path.split('.'), parse(text.replace(/^\{(.*)\}$/, '[$1]'))),
    {},
  );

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
  const cluster = useCluster({ own: true, moreControllers: ['clusterrole-aggregation'] });
  let kubelet, options, team, installed;

  beforeAll(async () => {
    const { plane } = cluster;
    const kubeconfig = JSON.parse(readFileSync(plane.kubeconfig, 'utf8'));
    Object.assign(kubeconfig.users[0].user, { as: 'dev', 'as-groups': ['shop-team'] });
    team = { KUBECONFIG: plane.write('team.kubeconfig', JSON.stringify(kubeconfig)) };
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

  async function follow(script, shown, env) {
    const { code, stdout } = await cluster.plane.run(
      'bash',
      ['-ec', `set -o pipefail; exec 2>&1\n${script}`],
      { ...options, env: { ...options.env, ...env } },
    );
    const wanted = linesOf(shown);
    const lacking = linesOf(stdout).reduce(
      (rest, line) => (line === rest[0] ? rest.slice(1) : rest),
      wanted,
    );
    if (code !== 0 || lacking.length > 0 || /confighash: .* no effect/.test(stdout))
      throw new Error(
        `${script}exited with ${code}, and printed:\n${stdout}\nwithout: ${lacking[0]}`,
      );
    return true;
  }

  test.each([
    'first-roll',
    'rotate-a-secret',
    'tools-and-clouds',
    'gate-a-pull-request',
    'troubleshooting',
    'reload-in-place',
    'many-teams',
    'risky-config',
  ])('%s works as it is written', async (name) => {
    const values = { ...valuesIn('first-roll'), ...valuesIn(name) };
    if (installed !== JSON.stringify(values)) await serveAsChart(cluster, values);
    installed = JSON.stringify(values);
    const blocks = [...guide(name).matchAll(BLOCKS)].filter(([, mark]) => mark !== 'not run');
    expect(blocks.length).toBeGreaterThan(0);
    for (const [, mark, script, shown = ''] of blocks) {
      const step = () => follow(script, shown, mark === 'as the team' ? team : {});
      // A reader takes a moment between steps, so one that only looks may be tried again.
      if (/^\S+ -n \w+ (?:why|history|get) .*\n$/.test(script))
        await waitFor('its output', step, 15_000);
      else await step();
    }
  });
});
