import type { Command } from 'commander';

export function registerDiff(program: Command): void {
  program.command('diff', { hidden: true }).action(() => program.error('diff is not built yet'));
}
