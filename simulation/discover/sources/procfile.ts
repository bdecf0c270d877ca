import { InputError } from '../../../base/errors.js';
import { hintOnSpaces, quoted } from '../../../base/text.js';

/** Reads lines of the form `NAME: COMMAND` into commands by name. `placeOf` names a line, by its number, in a message. */
export function commandsIn(
  lines: readonly string[],
  placeOf: (number: number) => string,
): Map<string, string> {
  const commands = new Map<string, string>();
  for (const [index, line] of lines.entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [, name, command] = /^\s*([\w.-]{1,100})\s*:\s*(\S.*?)\s*$/s.exec(line) ?? [];
    if (name === undefined || command === undefined || /^\S*\u00a0/.test(command))
      throw new InputError(
        `${placeOf(index + 1)}: Expected a name, a colon and a command, as in "worker: node worker.js".${hintOnSpaces(line)}`,
      );
    if (commands.has(name))
      throw new InputError(`${placeOf(index + 1)}: The name ${quoted(name)} is here twice.`);
    commands.set(name, command);
  }
  return commands;
}

export function readProcfile(path: string, source: string): Map<string, string> {
  const commands = commandsIn(source.split(/\r\n?|\n/), (number) => `${path}:${number}`);
  if (commands.size === 0) throw new InputError(`${path} names no process.`);
  return commands;
}
