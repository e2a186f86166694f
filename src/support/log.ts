import pino, { type Logger as Pino } from 'pino';

/** Log an error as `{ error: messageOf(error) }`: error objects can hold whole requests. */
export type Logger = Pick<Pino, 'debug' | 'info' | 'warn' | 'error'>;

export function createLogger(level: string): Logger {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    pino.destination({ sync: true }),
  );
}
