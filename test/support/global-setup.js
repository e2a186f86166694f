import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { tsImport } from 'tsx/esm/api';

/** Finds or installs every program once, before the suites run side by side. */
export default async function setup() {
  const { controlPlaneBinaries, toolBinary, TOOL_NAMES } = await tsImport(
    '../../dev/cluster/binaries.ts',
    import.meta.url,
  );
  const { nodeBinaries } = await tsImport('../../dev/node/requirements.ts', import.meta.url);
  const { findEarlierRelease } = await tsImport('./earlier-release.ts', import.meta.url);
  const { findNeighbour, NEIGHBOUR_NAMES } = await tsImport(
    '../../dev/interop/neighbours.ts',
    import.meta.url,
  );
  const unavailable = process.platform === 'linux' ? {} : { linux: 'It runs only on Linux.' };
  const finders = {
    'control-plane': controlPlaneBinaries,
    'real-node': nodeBinaries,
    'earlier-release': findEarlierRelease,
    ...Object.fromEntries(TOOL_NAMES.map((name) => [name, () => toolBinary(name)])),
    ...Object.fromEntries(NEIGHBOUR_NAMES.map((name) => [name, () => findNeighbour(name)])),
  };
  for (const [name, find] of Object.entries(finders)) {
    try {
      find();
    } catch (error) {
      // Each `tsImport` has its own copy of the class.
      if (error.constructor.name !== 'Unavailable') throw error;
      unavailable[name] = error.message;
    }
  }
  process.env.CONFIGHASH_TEST_UNAVAILABLE = JSON.stringify(unavailable);
  const folder = mkdtempSync(join(tmpdir(), 'confighash-test-'));
  process.env.CONFIGHASH_TEST_FOLDER = folder;
  process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
}
