import { parseArgs } from 'node:util';
import { simulate } from '../simulation/run.js';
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

const { log, ...simulated } = await simulate({ seed: values.seed, events: Number(values.events) });
console.log([...log, JSON.stringify({ seed: values.seed, ...simulated })].join('\n'));
if (simulated.violations.length > 0) process.exit(1);
if (values.operations === '0') process.exit(0);

const { violations, ...counts } = await runModel({
  seed: values.seed,
  operations: Number(values.operations),
  faults: Number(values.faults),
  progress: (name, { operations, faults, rolls }) =>
    console.error(`fault ${faults} (${name}): ${operations} operations, ${rolls} rolls`),
});
console.log(
  [
    ...violations,
    JSON.stringify({ seed: values.seed, ...counts, violations: violations.length }),
  ].join('\n\n'),
);
process.exit(violations.length > 0 ? 1 : 0);
