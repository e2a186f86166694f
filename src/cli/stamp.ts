import type { Command } from 'commander';

export function registerStamp(program: Command): void {
  program.command('stamp', { hidden: true }).action(() => program.error('stamp is not built yet'));
}
