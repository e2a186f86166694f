#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { basename } from 'node:path';
import { codeOf, messageOf, UserError } from '../base/errors.js';
import { VERSION } from '../support/version.js';
import { commandFirst, WITH_VALUE } from './arguments.js';
import { examplesFor } from './examples.js';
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
  changes: () => import('./changes.js'),
  report: () => import('./report.js'),
  plan: () => import('./plan.js'),
  release: () => import('./release.js'),
  roll: () => import('./roll.js'),
  rollback: () => import('./rollback.js'),
  hash: () => import('./hash.js'),
  stamp: () => import('./stamp.js'),
  diff: () => import('./diff.js'),
  version: () => import('./version.js'),
  completion: () => import('./completion.js'),
};

async function run(): Promise<void> {
  // kubectl asks a plugin for completions by running a program with this name.
  const isKubectls = basename(process.argv[1] ?? '').startsWith('kubectl_complete');
  const args = isKubectls
    ? ['__complete', ...process.argv.slice(2)]
    : commandFirst(process.argv.slice(2));

  // Load only the command that was asked for, so that the server doesn't keep the others in memory.
  const named = Object.entries(COMMANDS).filter(([name]) => name === args[0]);
  for (const [, load] of named.length > 0 ? named : Object.entries(COMMANDS)) {
    (await load()).register(program);
  }
  for (const command of program.commands) command.addHelpText('after', examplesFor(command.name()));
  program.addHelpText(
    'after',
    '\nFlags such as -n, --context and -o may come before the command.\n\nExamples:\n  confighash -n shop status\n  confighash wait --help',
  );

  if (args[0] === '__complete') {
    const answer = await (await COMMANDS.completion()).complete(program, args.slice(1));
    // A request that has timed out would keep the shell waiting.
    process.stdout.write(answer, () => process.exit());
  } else if (WITH_VALUE.includes(args[0] ?? '')) program.help({ error: true });
  else await program.parseAsync(args, { from: 'user' });
}

process.stdout.on('error', (error) => {
  if (codeOf(error) !== 'EPIPE') throw error;
  process.exit();
});

function fail(error: unknown): never {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : ERROR_EXIT_CODE);
  process.stderr.write(`error: ${printable(messageOf(error))}\n`);
  process.exit((error instanceof UserError ? error.exitCode : undefined) ?? ERROR_EXIT_CODE);
}

// The single executable is CommonJS, which has no top-level await. Without that, Node would exit with 0
// if a command were left waiting for nothing, and a gate would seem to have passed.
const failUnfinished = () => fail(new Error('the command ended before it had an answer'));
process.once('beforeExit', failUnfinished);
run().then(() => process.off('beforeExit', failUnfinished), fail);
