import { parseArgs } from 'node:util';
import { runModel } from './run.js';

const number = (fallback) => ({ type: 'string', default: String(fallback) });
const { values } = parseArgs({
  options: {
    seed: number(1),
    events: number(1_000_000),
    operations: number(10_000),
    faults: number(100),
  },
});

if (values.events !== '0') {
  const { simulate } = await import('../simulation/run.js');
  const { log, ...simulated } = await simulate({
    seed: values.seed,
    events: Number(values.events),
  });
  console.log([...log, JSON.stringify({ seed: values.seed, ...simulated })].join('\n'));
  if (simulated.violations.length > 0) process.exit(1);
}
if (values.operations === '0') process.exit(0);

const startedAt = Date.now();
const seconds = () => Math.round((Date.now() - startedAt) / 1000);
let printed = 0;
function printNew(violations) {
  while (printed < violations.length) console.log(`${violations[printed++]}\n`);
}
const { violations, ...counts } = await runModel({
  seed: values.seed,
  operations: Number(values.operations),
  faults: Number(values.faults),
  keepsLog: true,
  progress(name, { operations, faults, rolls, violations }) {
    printNew(violations);
    console.error(
      `${seconds()} s, fault ${faults} (${name}): ${operations} operations, ${rolls} rolls`,
    );
  },
});
printNew(violations);
const summary = { seed: values.seed, ...counts, seconds: seconds(), violations: violations.length };
console.log(JSON.stringify(summary));
process.exit(violations.length > 0 ? 1 : 0);
