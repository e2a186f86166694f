import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { serveAsChart } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { config, pinned } from '../support/pinned.js';

needs(
  'control-plane',
  'helm3',
  'helm4',
)('a Helm upgrade to bad config', () => {
  const cluster = useCluster();
  const web = pinned('Deployment', 'web', {
    annotations: { 'confighash.dev/on-failure': 'rollback' },
  });
  beforeAll(async () => {
    await serveAsChart(cluster, { pinning: ['configmaps'], settle: '2s' });
    const { plane } = cluster;
    mkdirSync(join(plane.folder, 'atomic/templates'), { recursive: true });
    plane.write('atomic/Chart.yaml', 'apiVersion: v2\nname: web\nversion: 1.0.0\n');
    const manifests = [config('{{ .Values.value }}'), web].map((each) => JSON.stringify(each));
    plane.write('atomic/templates/all.yaml', manifests.join('\n---\n'));
  });

  test.each([
    ['helm3', '--atomic'],
    ['helm4', '--rollback-on-failure'],
  ])(
    'passes %s %s, and fails confighash wait',
    async (tool, atomic) => {
      const scene = await cluster.runningScene();
      const helm = (...args) =>
        cluster.plane.run(toolBinary(tool), ['-n', scene.namespace, ...args]);
      const upgrade = (value) =>
        helm(
          'upgrade',
          '--install',
          'web',
          join(cluster.plane.folder, 'atomic'),
          `--set=value=${value}`,
          atomic,
          '--timeout=90s',
        );
      const gate = async () => {
        const { stdout: input } = await helm('get', 'manifest', 'web');
        return cluster.confighash(['wait', '-f-', '-n', scene.namespace, '--timeout=90s'], {
          input,
        });
      };
      expect(await upgrade('one')).toMatchObject({ code: 0 });
      expect(await gate()).toMatchObject({ code: 0 });
      const healthy = await scene.uids();

      expect(await upgrade('bad')).toMatchObject({ code: 0 });
      const failure = await gate();
      expect(failure).toMatchObject({ code: 1, stderr: expect.stringContaining('configmap/app') });
      await scene.event(web, 'RolledBack');
      await scene.until('one one');
      expect((await scene.get(config(''))).data.value).toBe('bad');

      expect(await helm('rollback', 'web')).toMatchObject({ code: 0 });
      expect(await gate()).toMatchObject({ code: 0 });
      expect([(await scene.get(config(''))).data.value, await scene.uids()]).toEqual([
        'one',
        healthy,
      ]);
    },
    300_000,
  );
});
