import { cpSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { mustRun } from '../../dev/cluster/process.js';
import { VERSION } from '../../src/support/version.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { reading, secret, stampOf, workload } from '../support/objects.js';

const TIMEOUT_MS = 600_000;

needs('control-plane')('installed outside the checkout', () => {
  const cluster = useCluster({ serve: [], controllers: false });
  const specs = {};

  // Packing rebuilds dist, which other suites are running, so it happens in a copy.
  beforeAll(async () => {
    const cwd = join(cluster.plane.folder, 'copy');
    for (const name of readdirSync('.')) {
      if (!['.git', 'dist', 'node_modules'].includes(name))
        cpSync(name, join(cwd, name), { recursive: true });
    }
    const git = (...args) =>
      mustRun('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], {
        cwd,
      });
    await git('init');
    await git('add', '.');
    await git('commit', '--no-gpg-sign', '--message=copy');
    symlinkSync(resolve('node_modules'), join(cwd, 'node_modules'));
    await mustRun('npm', ['pack', '--pack-destination=..'], { cwd });
    rmSync(join(cwd, 'node_modules'));
    specs.tarball = join(cluster.plane.folder, `confighash-${VERSION}.tgz`);
    specs.git = `git+file://${cwd}`;
  }, TIMEOUT_MS);

  test.each(['tarball', 'git'])(
    'from a %s, it serves and works as a kubectl plugin',
    async (from) => {
      const cwd = join(cluster.plane.folder, from);
      mkdirSync(cwd);
      writeFileSync(join(cwd, 'package.json'), '{}');
      const install = ['install', '--no-audit', '--prefer-offline', specs[from]];
      expect((await mustRun('npm', install, { cwd })).stderr).not.toContain('EBADENGINE');
      const library = "import { findReferences } from 'confighash'; findReferences({});";
      await mustRun(process.execPath, ['--input-type=module', '--eval', library], { cwd });
      const bin = join(cwd, 'node_modules', '.bin');
      await cluster.restart([], { command: join(bin, 'confighash') });

      const scene = await cluster.scene();
      const web = workload('Deployment', 'web', reading('secret/db'));
      await scene.put(secret('db', { password: 'one' }), web);
      expect(stampOf(await scene.get(web))).toMatch(/^h[0-9a-f]{23}$/);

      const { stdout } = await cluster.plane.kubectl(
        ['confighash', 'status', '-n', scene.namespace],
        { env: { PATH: bin + delimiter + process.env.PATH } },
      );
      expect(stdout).toMatch(/deployment\/web +current/);
    },
    TIMEOUT_MS,
  );
});
