#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { codeOf, messageOf, UserError } from '../support/errors.js';
import { VERSION } from '../support/version.js';
import { registerDiff } from './diff.js';
import { registerDoctor } from './doctor.js';
import { registerHash } from './hash.js';
import { printable } from './output.js';
import { registerPlan } from './plan.js';
import { registerRelease } from './release.js';
import { registerServe } from './serve.js';
import { registerStamp } from './stamp.js';
import { registerStatus } from './status.js';
import { registerWhy } from './why.js';

/** 1 is kept for an answer: differences, or failed checks. */
const ERROR_EXIT_CODE = 2;

const program = new Command('confighash')
  .description('Rolls workloads exactly once when the ConfigMaps and Secrets that they use change.')
  .version(VERSION)
  .configureOutput({ outputError: (text, write) => write(`${text.trim().replace('\n', ' ')}\n`) })
  .exitOverride();

// A command's file only declares its flags. Its action imports the rest, which keeps start-up short.
for (const register of [
  registerServe,
  registerDoctor,
  registerStatus,
  registerWhy,
  registerPlan,
  registerRelease,
  registerHash,
  registerStamp,
  registerDiff,
]) {
  register(program);
}

process.stdout.on('error', (error) => {
  if (codeOf(error) !== 'EPIPE') throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : ERROR_EXIT_CODE);
  process.stderr.write(`error: ${printable(messageOf(error))}\n`);
  process.exit((error instanceof UserError ? error.exitCode : undefined) ?? ERROR_EXIT_CODE);
}
