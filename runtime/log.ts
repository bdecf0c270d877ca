import { destination, type Logger, pino } from 'pino';
import { redact } from '../base/secrets.js';

/** JSON lines on standard error, with passwords hidden. */
export function createLog(name: string, level: string): Logger {
  return pino({ name, level, hooks: { streamWrite: redact } }, destination({ dest: 2, sync: true }));
}
