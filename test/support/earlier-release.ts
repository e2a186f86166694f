// The first release with pinning, built from this repository's own history.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cacheFolder, Unavailable } from '../../dev/cluster/binaries.js';
import { mustRun } from '../../dev/cluster/process.js';

const COMMIT = 'a24d9ec7360d76d8a3fb0e439fdd3b71e27a9b84';

const folder = () => join(cacheFolder(), `release-${COMMIT.slice(0, 7)}`);

/** Throws unless that release is built already, or can be. */
export function findEarlierRelease() {
  if (existsSync(folder()) || spawnSync('git', ['cat-file', '-e', COMMIT]).status === 0) return;
  throw new Unavailable(`This clone lacks the commit ${COMMIT}. Run: git fetch --unshallow`);
}

/** Copies that release's chart and kustomization into a folder. */
export async function copyEarlierManifests(cwd) {
  const output = `--output=${join(cwd, 'manifests.tar')}`;
  await mustRun('git', ['archive', output, COMMIT, 'charts', 'deploy', 'certs']);
  await mustRun('tar', ['-xf', 'manifests.tar'], { cwd });
}

/** The path of that release's command. The first call builds it, and keeps it in the cache. */
export async function earlierRelease() {
  if (!existsSync(folder())) {
    mkdirSync(cacheFolder(), { recursive: true });
    const cwd = mkdtempSync(`${folder()}-`);
    try {
      await mustRun('git', ['archive', `--output=${join(cwd, 'source.tar')}`, COMMIT]);
      await mustRun('tar', ['-xf', 'source.tar'], { cwd });
      // Its prepare script builds the command, which is a bundle that needs no node_modules.
      await mustRun('npm', ['ci', '--include=dev'], { cwd });
      rmSync(join(cwd, 'node_modules'), { recursive: true });
      if (!existsSync(folder())) renameSync(cwd, folder());
    } finally {
      rmSync(cwd, { recursive: true, force: true });
    }
  }
  return join(folder(), 'dist', 'confighash.js');
}
