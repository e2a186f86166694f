/** Git repositories of manifests, for Argo CD and Flux to follow. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { mustRun } from '../../dev/cluster/process.js';

const IDENTITY = ['-c', 'user.name=test', '-c', 'user.email=test@example.com'];

export class Repository {
  constructor(readonly folder) {
    mkdirSync(folder, { recursive: true });
  }

  /** Makes these objects its whole content, and returns the commit. */
  async commit(objects) {
    const text = objects.map((object) => JSON.stringify(object)).join('\n---\n');
    writeFileSync(join(this.folder, 'app.yaml'), `---\n${text}\n`);
    return this.commitFiles();
  }

  async commitFiles() {
    const git = (...args) => mustRun('git', [...IDENTITY, ...args], { cwd: this.folder });
    await git('init', '--initial-branch=main');
    await git('add', '--all');
    await git('commit', '--allow-empty', '--no-gpg-sign', '--message=change');
    return (await git('rev-parse', 'HEAD')).stdout.trim();
  }
}

/** Serves each repository in a folder for fetching, at `/NAME`, by Git's smart HTTP protocol. */
export async function serveRepositories(root) {
  const server = createServer((request, response) => {
    const isListing = request.method === 'GET';
    const type = `application/x-git-upload-pack-${isListing ? 'advertisement' : 'result'}`;
    response.writeHead(200, { 'content-type': type });
    if (isListing) response.write('001e# service=git-upload-pack\n0000');
    const flags = ['--stateless-rpc', ...(isListing ? ['--advertise-refs'] : [])];
    const git = spawn('git', ['upload-pack', ...flags, join(root, request.url.split('/')[1])]);
    request.pipe(git.stdin.on('error', () => undefined));
    git.stdout.pipe(response);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}
