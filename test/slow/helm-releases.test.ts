import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { mustRun } from '../../dev/cluster/process.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { configMap, eachKind, reading, secret } from '../support/objects.js';

needs(
  'control-plane',
  'helm3',
  'helm4',
)('beside Helm', () => {
  const cluster = useCluster({ serve: ['--settle=2s'] });
  const apps = eachKind('web', {
    ...reading('configmap/app', 'secret/db'),
    image: 'app:{{ .Values.image }}',
  });

  async function install(tool) {
    const { plane } = cluster;
    const scene = await cluster.scene();
    mkdirSync(join(plane.folder, 'chart/templates'), { recursive: true });
    plane.write('chart/Chart.yaml', 'apiVersion: v2\nname: web\nversion: 1.0.0\n');
    plane.write('chart/values.yaml', 'image: a\nconfig: a\n');
    const objects = [configMap('app', { a: '{{ .Values.config }}' }), ...apps];
    plane.write(
      'chart/templates/all.yaml',
      objects.map((each) => JSON.stringify(each)).join('\n---\n'),
    );
    const helm = (...args) =>
      mustRun(toolBinary(tool), ['-n', scene.namespace, ...args], { env: plane.env });
    const upgrade = (...flags) =>
      helm('upgrade', '--install', 'web', join(plane.folder, 'chart'), ...flags);
    await scene.put(secret('db', { p: '1' }));
    await upgrade();
    return { scene, helm, upgrade };
  }

  describe.each(['helm3', 'helm4'])('%s', (tool) => {
    test('a rotation from outside is one roll, and the next unchanged upgrade is none', async () => {
      const { scene, upgrade } = await install(tool);
      await scene.put(secret('db', { p: '2' }));
      await scene.event(apps[0], 'ConfigChanged');
      await upgrade();
      await scene.settled();
      expect(await scene.revisions(apps)).toEqual([2, 2, 2]);
    });

    test('an upgrade or rollback of config alone is one roll, and so is one of config and image', async () => {
      const { scene, helm, upgrade } = await install(tool);
      const steps = [
        () => upgrade('--set', 'config=b'),
        () => helm('rollback', 'web', '1'),
        () => upgrade('--set', 'config=c,image=c'),
      ];
      for (const [index, step] of steps.entries()) {
        const expected = apps.map(() => index + 1);
        await step();
        await scene.settled();
        expect(await scene.rolls(apps)).toEqual(expected);
      }
      // Helm 4 applies every object, so its own writes carry the roll. Helm 3 skips unchanged ones.
      expect(cluster.writes(scene)).toHaveLength(tool === 'helm4' ? 0 : 6);
    });
  });
});
