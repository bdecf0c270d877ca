import { InputError } from '../../../base/errors.js';
import { passwordsIn, secretName } from '../../testbed/processes/masks.js';

/** Says what kind of secret a command spells out, if it does. A variable in its place is fine. */
function secretIn(command: string): string | undefined {
  if (
    passwordsIn(command).some(
      (password, index, all) => !all[index - (index % 3)]?.startsWith('$') && password !== '',
    )
  )
    return 'a password in a URL';
  const assigned = [...command.matchAll(/([A-Za-z_][\w-]*)(?:=|(?<=--[\w-]+) +)["']?(?![-$"'\s])/g)];
  const name = assigned
    .map(([, each = '']) => each)
    .find((each) => secretName.test(each.replaceAll('-', '_')));
  if (name !== undefined) return `a value for ${name}`;
  return /authorization: *\w+ +(?!\$)|api-key: *(?![$ ])|(\s-u|--user)\s+["']?[\w.@-]+:(?!\$)/i.test(command)
    ? 'a login'
    : undefined;
}

const textsIn = (value: unknown): string[] =>
  typeof value === 'string'
    ? [value]
    : typeof value === 'object' && value !== null
      ? Object.values(value).flatMap(textsIn)
      : [];

/** Throws if a command or a URL that is to go into the scenario has a secret in it. */
export function assertNoSecretIn(parts: readonly unknown[]): void {
  const [secret] = textsIn(parts).flatMap((text) => secretIn(text) ?? []);
  if (secret !== undefined)
    throw new InputError(
      `A command has ${secret}, which must not go into a scenario. Move it to a variable in .env, and use that variable in the command.`,
    );
}
