import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { tsImport } from 'tsx/esm/api';

/** Finds or installs every program once, before the suites run side by side. */
export default async function setup() {
  const { controlPlaneBinaries, toolBinary, TOOL_NAMES, Unavailable } = await tsImport(
    '../../dev/cluster/binaries.ts',
    import.meta.url,
  );
  const unavailable = {};
  for (const name of ['control-plane', ...TOOL_NAMES]) {
    try {
      if (name === 'control-plane') controlPlaneBinaries();
      else toolBinary(name);
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      unavailable[name] = error.message;
    }
  }
  process.env.CONFIGHASH_TEST_UNAVAILABLE = JSON.stringify(unavailable);
  const folder = mkdtempSync(join(tmpdir(), 'confighash-test-'));
  process.env.CONFIGHASH_TEST_FOLDER = folder;
  process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
}
