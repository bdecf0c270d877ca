import { redact } from '../base/secrets.js';
import { plainJson } from '../base/text.js';

/** Writes to standard output. Like the two functions below, it masks the broker's password. */
export function print(text: string): void {
  process.stdout.write(redact(text));
}

/** Writes to standard error. */
export function complain(text: string): void {
  process.stderr.write(redact(text));
}

export function printJson(value: unknown): void {
  const safe = (_key: string, field: unknown): unknown => (typeof field === 'string' ? redact(field) : field);
  process.stdout.write(`${plainJson(JSON.stringify(value, safe, 2))}\n`);
}

export const inColour = process.stdout.isTTY && process.stdout.hasColors();

/** How to call EventSim in a command that we suggest. A user who ran it through npx has no `eventsim` on the PATH. */
export const programName = process.env.npm_command === 'exec' ? 'npx eventsim' : 'eventsim';
