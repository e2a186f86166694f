// Builds images with buildah from local files only, without pulling a base image.
import { cpSync, mkdirSync, mkdtempSync, realpathSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { find } from '../cluster/binaries.js';
import { mustRun } from '../cluster/process.js';

export const BUSYBOX_IMAGE = 'localhost/busybox:1';
export const CONFIGHASH_IMAGE = 'localhost/confighash:test';

const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
const APPLETS = ['cat', 'env', 'nc', 'rm', 'sh', 'sleep'];

/** Saves each image to `archives`. buildah's store is in `folder`, so the user's is untouched. */
export class ImageBuilder {
  constructor(
    private readonly folder: string,
    private readonly archives: string,
    private readonly busybox: string,
  ) {
    mkdirSync(archives, { recursive: true });
  }

  /** The image sleeps by default, so it also serves as the pause image. */
  async buildBusybox(): Promise<void> {
    await this.#commit(BUSYBOX_IMAGE, [this.#shellFiles()], ['--cmd=sleep 999999']);
    await this.#save(BUSYBOX_IMAGE);
  }

  /** Builds the Dockerfile, with base images made from the Node.js that runs this script. */
  async buildConfighash(): Promise<void> {
    const node = await this.#nodeFiles();
    const tools = this.#shellFiles();
    const npm = realpathSync(find('npm') ?? 'npm');
    cpSync(dirname(dirname(npm)), join(tools, 'npm'), { recursive: true });
    symlinkSync('/npm/bin/npm-cli.js', join(tools, 'usr/bin/npm'));
    const setting = async (name: string) =>
      (await mustRun('npm', ['config', 'get', name])).stdout.trim();
    // Installing this project has left every package in npm's cache.
    const env = [`registry=${await setting('registry')}`, 'cache=/cache', 'offline=true'];
    await this.#commit(
      'localhost/build',
      [node, tools],
      env.map((each) => `--env=npm_config_${each}`),
    );
    await this.#commit('localhost/runtime', [node]);
    await this.#buildah([
      'build',
      '--isolation=chroot',
      '--pull-never',
      `--volume=${await setting('cache')}:/cache`,
      '--build-arg=BUILD_IMAGE=localhost/build',
      '--build-arg=RUNTIME_IMAGE=localhost/runtime',
      `--tag=${CONFIGHASH_IMAGE}`,
      PROJECT,
    ]);
    await this.#save(CONFIGHASH_IMAGE);
  }

  #shellFiles(): string {
    const root = mkdtempSync(join(this.folder, 'shell-'));
    cpSync(this.busybox, join(root, 'bin/busybox'));
    for (const name of ['usr/bin', 'tmp']) mkdirSync(join(root, name), { recursive: true });
    for (const name of [...APPLETS.map((each) => `bin/${each}`), 'usr/bin/env'])
      symlinkSync('/bin/busybox', join(root, name));
    return root;
  }

  async #nodeFiles(): Promise<string> {
    const root = mkdtempSync(join(this.folder, 'node-'));
    const libraries = (await mustRun('ldd', [process.execPath])).stdout.match(/\/\S+/g) ?? [];
    for (const file of libraries) cpSync(realpathSync(file), join(root, file));
    cpSync(process.execPath, join(root, 'usr/bin/node'));
    return root;
  }

  async #commit(image: string, roots: string[], config: string[] = []): Promise<void> {
    const container = (await this.#buildah(['from', 'scratch'])).stdout.trim();
    for (const root of roots) await this.#buildah(['copy', container, root, '/']);
    await this.#buildah(['config', '--env=PATH=/usr/bin:/bin', ...config, container]);
    await this.#buildah(['commit', '--rm', container, image]);
  }

  async #save(image: string): Promise<void> {
    const archive = join(this.archives, `${image.replace(/\W/g, '-')}.tar`);
    await this.#buildah(['push', image, `docker-archive:${archive}:${image}`]);
  }

  #buildah(args: string[]) {
    const store = [`--root=${join(this.folder, 'store')}`, `--runroot=${join(this.folder, 'run')}`];
    return mustRun('buildah', [...store, '--storage-driver=vfs', ...args]);
  }
}
