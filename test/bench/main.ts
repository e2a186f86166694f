import { availableParallelism, cpus } from 'node:os';
import { hasOnlyLoopback, runOnLoopback } from '../../dev/interop/loopback.js';
import { formatTable } from '../../src/cli/output.js';
import { benchChanges } from './changes.js';
import { benchChurn } from './churn.js';
import { benchDiff } from './diff.js';
import { benchFanOut } from './fan-out.js';
import { benchFeatures } from './features.js';
import { benchFleet } from './fleet.js';
import { benchFlood } from './flood.js';
import { benchLatency } from './latency.js';
import { benchMemory } from './memory.js';
import { benchPeers } from './peers.js';
import { benchPinning } from './pinning.js';
import { benchPods } from './pods.js';
import { benchScale } from './scale.js';
import { benchSizing } from './sizing.js';

const BENCHMARKS = {
  peers: benchPeers,
  latency: benchLatency,
  memory: benchMemory,
  'fan-out': benchFanOut,
  fleet: benchFleet,
  changes: benchChanges,
  scale: benchScale,
  sizing: benchSizing,
  features: benchFeatures,
  flood: benchFlood,
  pods: benchPods,
  pinning: benchPinning,
  diff: benchDiff,
  churn: benchChurn,
};

const asked = process.argv.slice(2);
const LONG = ['fleet', 'features', 'churn'];
const names =
  asked.length > 0 ? asked : Object.keys(BENCHMARKS).filter((name) => !LONG.includes(name));
if (!names.every((name) => Object.hasOwn(BENCHMARKS, name))) {
  console.error(`Name any of: ${Object.keys(BENCHMARKS).join(', ')}`);
  process.exit(2);
}

// Reloader and Wave listen on every address, whatever their flags say.
if (names.includes('peers') && process.env.CONFIGHASH_TEST_INTEROP && !hasOnlyLoopback())
  process.exit(runOnLoopback([...process.execArgv, ...process.argv.slice(1)]));

console.log(`Node ${process.version} on ${availableParallelism()} cores of ${cpus()[0].model}`);
let missed = false;
for (const name of names) {
  console.log(`\n${name}`);
  const rows = await BENCHMARKS[name]();
  missed ||= rows.some(({ met }) => !met);
  const cells = rows.map(({ measure, result, bar, met }) => [
    measure,
    result,
    bar && `bar ${bar}`,
    met ? '' : 'MISSED',
  ]);
  process.stdout.write(
    rows.length > 0 ? formatTable(cells) : 'skipped: see docs/reference/performance.md\n',
  );
}
process.exit(missed ? 1 : 0);
