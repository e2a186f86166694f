import type { Command } from 'commander';

export function registerDoctor(program: Command): void {
  program
    .command('doctor', { hidden: true })
    .action(() => program.error('doctor is not built yet'));
}
