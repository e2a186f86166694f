// Builds the command and the library into dist.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { build } from 'esbuild';
import { COMMAND, FOR_NODE, licences } from './bundle.js';

const inDist = { format: 'esm', outdir: 'dist' } as const;

rmSync('dist', { recursive: true, force: true });
const { metafile } = await build({
  ...COMMAND,
  ...inDist,
  chunkNames: 'chunks/[name]-[hash]',
  splitting: true,
  banner: {
    js: "import{createRequire as __requireFrom}from'node:module';const require=__requireFrom(import.meta.url);",
  },
});
writeFileSync('dist/THIRD_PARTY_LICENSES', licences(metafile));
await build({ ...FOR_NODE, ...inDist, entryPoints: ['src/index.ts'], packages: 'external' });
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
execFileSync(process.execPath, [tsc, '-p', 'tsconfig.types.json'], { stdio: 'inherit' });
