import { destination, type Logger, pino } from 'pino';
import { redact } from '../base/secrets.js';

/** Creates a logger that writes JSON lines to standard error, with passwords hidden. */
export function createLog(name: string, level: string): Logger {
  return pino({ name, level, hooks: { streamWrite: redact } }, destination({ dest: 2, sync: true }));
}
