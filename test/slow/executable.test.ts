import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { mustRun, run } from '../../dev/cluster/process.js';
import { VERSION } from '../../src/support/version.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { reading, secret, workload } from '../support/objects.js';

const NAME = `confighash-linux-${process.arch === 'x64' ? 'amd64' : process.arch}`;

needs('control-plane', 'linux')('the single executable, with no Node on PATH', () => {
  const cluster = useCluster({ serve: [] });
  let folder, options;

  beforeAll(async () => {
    const { plane } = cluster;
    folder = join(plane.folder, 'release');
    await mustRun('npm', ['run', 'executable', folder]);
    const bin = join(plane.folder, 'only');
    mkdirSync(bin);
    for (const name of ['confighash', 'kubectl-confighash', 'kubectl_complete-confighash'])
      symlinkSync(join(folder, NAME), join(bin, name));
    symlinkSync(plane.binaries.kubectl, join(bin, 'kubectl'));
    options = { cwd: bin, env: { PATH: bin, KUBECONFIG: plane.kubeconfig } };
  }, 180_000);
  const shell = (line, input?) => run('/bin/sh', ['-c', line], { ...options, input });

  test('matches its checksum, and prints nothing but its answer', async () => {
    await mustRun('sha256sum', ['--check', `${NAME}.sha256`], { cwd: folder });
    expect((await shell('command -v node')).code).not.toBe(0);
    expect(await shell('confighash --version')).toMatchObject({
      code: 0,
      stdout: `${VERSION}\n`,
      stderr: '',
    });
    expect(await shell('confighash nonsense')).toMatchObject({ code: 2 });
  });

  test('gates a change, also as a plugin of kubectl', async () => {
    const scene = await cluster.runningScene();
    const changed = secret('db', { value: 'two' });
    await scene.deploy(
      secret('db', { value: 'one' }),
      workload('Deployment', 'web', reading('secret/db')),
    );
    const flag = `-n ${scene.namespace}`;
    expect((await shell(`confighash plan -f- ${flag}`, JSON.stringify(changed))).stdout).toMatch(
      /deployment\/web +roll/,
    );
    await scene.put(changed);
    expect(await shell(`kubectl confighash wait secret/db ${flag}`)).toMatchObject({ code: 0 });
    expect(await scene.values()).toBe('two');
    expect((await shell('kubectl_complete-confighash wa')).stdout).toMatch(/^wait/);
    expect((await shell('confighash stamp -f-', JSON.stringify(changed))).code).toBe(0);
  });
});
