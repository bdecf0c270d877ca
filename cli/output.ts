import { redact } from '../base/secrets.js';
import { plainJson } from '../base/text.js';

export function print(text: string): void {
  process.stdout.write(redact(text));
}

export function complain(text: string): void {
  process.stderr.write(redact(text));
}

export function printJson(value: unknown): void {
  const safe = (_key: string, field: unknown): unknown => (typeof field === 'string' ? redact(field) : field);
  process.stdout.write(`${plainJson(JSON.stringify(value, safe, 2))}\n`);
}

export const inColour = process.stdout.isTTY && process.stdout.hasColors();

/** For commands to type next. Whoever came through npx has no eventsim on the PATH. */
export const programName = process.env.npm_command === 'exec' ? 'npx eventsim' : 'eventsim';
