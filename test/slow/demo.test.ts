import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { controlPlaneBinaries } from '../../dev/cluster/binaries.js';
import { Daemon, mustRun, waitFor } from '../../dev/cluster/process.js';
import { needs } from '../support/needs.js';

const DEMO = ['--import=tsx', 'dev/demo/main.ts'];

let folder;
beforeEach(() => void (folder = mkdtempSync(join(tmpdir(), 'demo-'))));
afterEach(() => rmSync(folder, { recursive: true }));

test('with no way to get a control plane, the demo says how and stamps the files', async () => {
  const env = { PATH: folder, KUBEBUILDER_ASSETS: '', XDG_CACHE_HOME: folder };
  const { stdout } = await mustRun(process.execPath, DEMO, { env });
  expect(stdout).toMatch(/Put etcd, .* on PATH .* or install micromamba/);
  const effects = [...stdout.matchAll(/^ +(\w+) +h[0-9a-f]{23} +(\w+)$/gm)];
  expect(effects.map(([, name, effect]) => `${name} ${effect}`)).toEqual([
    ...['web stamped', 'worker stamped'],
    ...['web rolls', 'worker unchanged'],
    ...['web unchanged', 'worker unchanged'],
  ]);
});

needs('control-plane')('the demo', () => {
  test('shows one roll and then none, stays up with --keep, and leaves nothing', async () => {
    const demo = new Daemon(process.execPath, [...DEMO, '--keep'], join(folder, 'output'), {
      TMPDIR: folder,
    });
    try {
      const ended = () => !demo.running || demo.output().includes('KUBECONFIG=');
      await waitFor('the demo', ended, 170_000);
      const output = demo.output();
      expect(output.match(/New rollouts: \d+/g)).toEqual(['New rollouts: 1', 'New rollouts: 0']);
      expect(output).toContain(
        'Pod template updated because secret/credentials (db-password) changed',
      );
      expect(output).toMatch(/parts.credentials .* changed\n +parts.connection .* same\n/);
      expect(output).toMatch(
        /CrashLoopBackOff.*-info\n +\+inof\n.*deployment\/web +rolled-back.*configmap\/settings is refused/s,
      );
      expect(output).toMatch(/0 of \d pods current.*No stale pod is left/s);
      expect(output).toMatch(
        /5 .* config +complete +secret\/credentials \(db-password\) by rotation-job\n/,
      );

      const [, kubeconfig] = /KUBECONFIG=(\S+)/.exec(output);
      const { server } = JSON.parse(readFileSync(kubeconfig, 'utf8')).clusters[0].cluster;
      const args = ['--kubeconfig', kubeconfig, '--cache-dir', folder, 'get', 'deploy', '-A'];
      expect((await mustRun(controlPlaneBinaries().kubectl, args)).stdout).toContain('worker');

      expect(await demo.stop('SIGINT')).toBe(0);
      expect(readdirSync(folder).filter((name) => name.startsWith('confighash'))).toEqual([]);
      await expect(fetch(server)).rejects.toMatchObject({ cause: { code: 'ECONNREFUSED' } });
    } finally {
      await demo.stop();
    }
  });
});
