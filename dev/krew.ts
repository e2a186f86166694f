// Packs the built command for krew, and writes its manifest:
//   tsx dev/krew.ts FOLDER HOMEPAGE DOWNLOADS
// DOWNLOADS is the URL of the folder where the archive will be published.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { VERSION } from '../src/support/version.js';

const [folder, homepage, downloads] = process.argv.slice(2);
if (!folder || !homepage || !downloads)
  throw new Error('usage: tsx dev/krew.ts FOLDER HOMEPAGE DOWNLOADS');

const archive = `confighash-${VERSION}.tar.gz`;
const built = ['dist/confighash.js', 'dist/chunks', 'dist/THIRD_PARTY_LICENSES'];
mkdirSync(folder, { recursive: true });
// package.json tells Node that the files are ES modules.
execFileSync('tar', ['-czf', join(folder, archive), 'LICENSE', 'package.json', ...built]);

const platform = {
  selector: { matchExpressions: [{ key: 'os', operator: 'In', values: ['darwin', 'linux'] }] },
  uri: `${downloads}/${archive}`,
  sha256: createHash('sha256')
    .update(readFileSync(join(folder, archive)))
    .digest('hex'),
  bin: 'dist/confighash.js',
};
const spec = {
  version: `v${VERSION}`,
  homepage,
  shortDescription: 'Plan, follow and undo config rollouts',
  description:
    'Shows what a change to a ConfigMap or Secret would roll, waits until it has reached every pod, and takes a bad one back.',
  caveats: 'It needs Node.js 20.20, 22.13, 24 or later on the PATH.',
  platforms: [platform],
};
writeFileSync(
  join(folder, 'confighash.yaml'),
  stringify({
    apiVersion: 'krew.googlecontainertools.github.com/v1alpha2',
    kind: 'Plugin',
    metadata: { name: 'confighash' },
    spec,
  }),
);
