import { destination, type Logger, pino, stdTimeFunctions } from 'pino';

/** JSON lines, on stderr. A log that cannot be written, on a full disk for one, stops nothing. */
export function stderrLogger(level: string): Logger {
  return pino(
    {
      level,
      base: null,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (name) => ({ level: name }) },
    },
    destination({ dest: 2, sync: true }).on('error', () => {}),
  );
}
