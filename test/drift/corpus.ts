import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readManifests } from '../../src/cli/input.js';

/** The corpus in groups that can be applied together. Argo CD's two files are alternatives. */
export async function corpusGroups(corpus: string) {
  const folders = readdirSync(corpus, { withFileTypes: true }).filter((each) => each.isDirectory());
  const paths = folders.flatMap(({ name }) => {
    const folder = join(corpus, name);
    if (name !== 'argo-cd') return folder;
    return ['namespace-install.yaml', 'ha-namespace-install.yaml'].map((file) =>
      join(folder, file),
    );
  });
  return Promise.all(
    paths.map(async (path) => {
      const objects = (await readManifests({ filename: [path] })).all.map(({ object }) => object);
      return { path, objects };
    }),
  );
}
