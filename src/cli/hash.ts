import type { Command } from 'commander';

export function registerHash(program: Command): void {
  program.command('hash', { hidden: true }).action(() => program.error('hash is not built yet'));
}
