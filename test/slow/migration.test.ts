import { expect, test } from '@jest/globals';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { reading, recordOf, secret, workload } from '../support/objects.js';

const HOLD = 'confighash.dev/hold';

needs('control-plane')('the steps of docs/guides/migration.md', () => {
  const cluster = useCluster({ serve: ['--compat=reloader,wave', '--opt-in=annotated'] });

  test('restart nothing and miss nothing', async () => {
    const scene = await cluster.scene({ enabled: false });
    const app = (name, annotations) =>
      workload('Deployment', name, { ...reading(`secret/${name}`), annotations });
    const auto = { 'reloader.stakater.com/auto': 'true' };
    const apps = [
      app('untouched', auto),
      app('overlap', auto),
      app('gap', { 'wave.pusher.com/update-on-config-change': 'true' }),
      app('unannotated', {}),
    ];
    const write = (value, ...names) => scene.put(...names.map((name) => secret(name, { value })));
    await write('1', 'untouched', 'overlap', 'gap', 'unannotated');
    await scene.put(...apps);

    await scene.patchNamespace({ annotations: { [HOLD]: 'true' } });
    await scene.enable();
    await scene.settled();
    expect(await scene.rolls(apps)).toEqual([0, 0, 0, 0]);

    // Both tools see this change. Reloader rolls by setting a variable.
    await write('2', 'overlap');
    await scene.settled();
    await scene.kubectl(['set', 'env', 'deploy/overlap', 'STAKATER_OVERLAP_SECRET=2']);
    // The old tool is gone when these change.
    await write('2', 'gap', 'unannotated');
    await scene.settled();
    expect(await scene.rolls(apps)).toEqual([0, 1, 0, 0]);

    await scene.patchNamespace({ annotations: { [HOLD]: null } });
    await scene.settled();
    expect(await scene.rolls(apps)).toEqual([0, 1, 1, 0]);

    await cluster.restart(['--compat=reloader,wave']);
    await scene.settled();
    expect(recordOf(await scene.get(apps[3])).sources).toHaveProperty(['secret/unannotated']);
    expect(await scene.rolls(apps)).toEqual([0, 1, 1, 0]);
  });
});
