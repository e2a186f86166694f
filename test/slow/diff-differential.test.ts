import { beforeAll, expect, test } from '@jest/globals';
import jsonPatch from 'fast-json-patch';
import pMap from 'p-map';
import { TEMPLATES, WIDGET_CRD } from '../drift/templates.js';
import { runTrial } from '../drift/trial.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';

const TRIALS = Number(process.env.CONFIGHASH_TEST_TRIALS ?? 60);
const FIRST_SEED = Number(process.env.CONFIGHASH_TEST_SEED ?? 0);

const edits = (from, to) =>
  jsonPatch
    .compare(from, to ?? from)
    .filter(({ path }) => !/^\/metadata\/(?:managedFields|generation)/.test(path))
    .map((edit) => JSON.stringify(edit));

needs('control-plane')('diff against a forced server-side dry-run apply', () => {
  const cluster = useCluster({
    controllers: false,
    own: true,
    audit: false,
    apiServerArgs: [
      '--service-cluster-ip-range=10.96.0.0/16',
      '--service-node-port-range=10000-60000',
    ],
  });

  beforeAll(async () => {
    await cluster.plane.kubectl(['apply', '-f', '-'], { input: JSON.stringify(WIDGET_CRD) });
    await cluster.plane.kubectl(['wait', '--for=condition=Established', 'crd', '--all']);
  });

  test.each(Object.keys(TEMPLATES))(
    '%s',
    async (kind) => {
      const seeds = Array.from({ length: TRIALS }, (_, index) => FIRST_SEED + index);
      const all = await pMap(
        seeds,
        (seed) => runTrial(cluster.plane.client, 'default', kind, seed),
        { concurrency: 4 },
      );
      const trials = all.filter(Boolean);
      const input = trials.map(({ manifest }) => JSON.stringify(manifest)).join('\n');
      const { stdout, stderr } = await cluster.confighash(['diff', '-f', '-', '-o', 'json'], {
        input,
      });
      expect(stderr.replace(/.*came from stringData\n/g, '')).toBe('');
      const { items } = JSON.parse(stdout);

      const disagreements = trials.flatMap((trial, index) => {
        const { state, paths } = items[index];
        if ((state !== 'synced') === trial.changes) return [];
        const { seed, liveEdit, original, manifest, live, result } = trial;
        const server = result ? edits(live, result) : 'refused';
        return JSON.stringify({
          seed,
          liveEdit,
          edit: edits(original, manifest),
          server,
          state,
          paths,
        });
      });
      expect(disagreements).toEqual([]);
      // Both answers must be common, or agreeing would prove little.
      const changing = trials.filter(({ changes }) => changes).length;
      expect(trials.length).toBeGreaterThan(TRIALS * 0.9);
      expect(Math.min(changing, trials.length - changing)).toBeGreaterThan(TRIALS / 10);
    },
    900_000,
  );
});
