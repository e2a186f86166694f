#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { codeOf, messageOf, UserError } from '../base/errors.js';
import { VERSION } from '../support/version.js';
import { printable } from './output.js';

/** Exit code 1 is reserved for results, such as differences or failed checks. */
const ERROR_EXIT_CODE = 2;

const program = new Command('confighash')
  .description('Rolls workloads exactly once when the ConfigMaps and Secrets that they use change.')
  .version(VERSION)
  .configureOutput({ outputError: (text, write) => write(`${text.trim().replace('\n', ' ')}\n`) })
  .exitOverride();

const COMMANDS = {
  serve: () => import('./serve.js'),
  doctor: () => import('./doctor.js'),
  status: () => import('./status.js'),
  why: () => import('./why.js'),
  wait: () => import('./wait.js'),
  history: () => import('./history.js'),
  plan: () => import('./plan.js'),
  release: () => import('./release.js'),
  rollback: () => import('./rollback.js'),
  hash: () => import('./hash.js'),
  stamp: () => import('./stamp.js'),
  diff: () => import('./diff.js'),
};

// Load only the command that was asked for, so that the server doesn't keep the others in memory.
const named = Object.entries(COMMANDS).filter(([name]) => name === process.argv[2]);
for (const [, load] of named.length > 0 ? named : Object.entries(COMMANDS)) {
  (await load()).register(program);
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
