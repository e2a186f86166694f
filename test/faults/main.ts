import { parseArgs } from 'node:util';
import { runModel } from './run.js';

const number = (fallback) => ({ type: 'string', default: String(fallback) });
const { values } = parseArgs({
  options: { seed: number(1), operations: number(10_000), faults: number(100) },
});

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
