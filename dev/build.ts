// The command is bundled: importing all of @kubernetes/client-node doubles its memory and start-up.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { build, type BuildOptions, type Metafile } from 'esbuild';
import { leanClient } from './lean-client.js';

const common = { bundle: true, platform: 'node', format: 'esm', target: 'node20' } as const;

const command = {
  ...common,
  entryPoints: { confighash: 'src/cli/main.ts' },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  splitting: true,
  plugins: [leanClient],
  // V8 keeps every loaded source in memory, at two bytes a character unless it is all ASCII.
  minifyWhitespace: true,
  legalComments: 'none',
  metafile: true,
  banner: {
    js: "import{createRequire as __requireFrom}from'node:module';const require=__requireFrom(import.meta.url);",
  },
} satisfies BuildOptions;

function licences(metafile: Metafile): string {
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

rmSync('dist', { recursive: true, force: true });
const { metafile } = await build(command);
writeFileSync('dist/THIRD_PARTY_LICENSES', licences(metafile));
await build({ ...common, entryPoints: ['src/index.ts'], outdir: 'dist', packages: 'external' });
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
execFileSync(process.execPath, [tsc, '-p', 'tsconfig.types.json'], { stdio: 'inherit' });
