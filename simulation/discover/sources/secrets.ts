import { InputError } from '../../../base/errors.js';
import type { Variables } from '../../scenario/env-file.js';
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
  if (/redis-cli\b.* (-a|--pass) +["']?[^$"' ]|(mysql|mariadb)\w* .*-p["']?[^$"' ]/.test(command))
    return 'a password';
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

const leastSecretLength = 6;

/** The last guard. Throws if the scenario's text has a password or a token from these variables, however it got there. */
export function assertNoValueIn(text: string, variables: Variables): void {
  const secretsIn = (name: string, value: string): string[] => [
    ...passwordsIn(value),
    ...(secretName.test(name) ? [value] : []),
  ];
  // A password such as `postgres` is also an ordinary word of a scenario.
  const isThere = (secret: string): boolean =>
    secret.length >= leastSecretLength && /[^a-z]/.test(secret) && text.includes(secret);
  const [name] = Object.entries(variables).find(([own, value]) => secretsIn(own, value).some(isThere)) ?? [];
  if (name !== undefined)
    throw new InputError(
      `The scenario would have held the secret of ${name}, so it was not written. In your commands, write $${name} in place of its value.`,
    );
}
