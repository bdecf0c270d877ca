import { InputError } from '../../schemas/errors.js';
import type { Shell } from '../testbed/shell.js';

export type Effects = { keys: Set<string>; lines: string[] } | { failure: string };

/** The keys that the user's command says are really stored. */
export async function readEffects(command: string, shell: Shell): Promise<Effects> {
  try {
    const lines = (await shell.output(command, 'effects')).split(/\r?\n/);
    // Database shells pad their columns, and a key may have spaces of its own.
    return { lines, keys: new Set(lines.flatMap((line) => [line, line.trim()]).filter(Boolean)) };
  } catch (error) {
    if (error instanceof InputError)
      return { failure: `lifecycle.effects could not be read: ${error.message}` };
    throw error;
  }
}
