// What the bundles of the command have in common. It is bundled because importing all of
// @kubernetes/client-node doubles its memory and start-up.
import { readdirSync, readFileSync } from 'node:fs';
import type { BuildOptions, Metafile } from 'esbuild';
import { leanClient } from './lean-client.js';

export const FOR_NODE = { bundle: true, platform: 'node', target: 'node20' } as const;

export const COMMAND = {
  ...FOR_NODE,
  entryPoints: { confighash: 'src/cli/main.ts' },
  plugins: [leanClient],
  // V8 keeps every loaded source in memory, at two bytes a character unless it is all ASCII.
  minifyWhitespace: true,
  legalComments: 'none',
  metafile: true,
} satisfies BuildOptions;

/** The licence of each package that is in a bundle. */
export function licences(metafile: Metafile): string {
  const folders = Object.keys(metafile.inputs).flatMap(
    (file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? [],
  );
  const sections = [...new Set(folders)].sort().map((folder) => {
    const { name, version, license } = JSON.parse(
      readFileSync(`${folder}/package.json`, 'utf8'),
    ) as { name: string; version: string; license: string };
    const texts = readdirSync(folder)
      .filter((file) => /^(licen[cs]e|notice)/i.test(file))
      .map((file) => readFileSync(`${folder}/${file}`, 'utf8'));
    return [`## ${name} ${version} (${license})`, ...texts].join('\n\n');
  });
  return sections.join('\n\n');
}
