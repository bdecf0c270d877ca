// We can't stop a program from printing a secret, or from writing one into its scratch folder. But we know which secrets
// it was given, so we look for those and mask them.
import { unescape } from 'node:querystring';
import { urlsIn } from '../../../base/broker-urls.js';
import type { Settings } from '../../../runtime/settings.js';
import type { Scenario } from '../../scenario/scenario.js';
import type { Mask } from './capped-log.js';

type Variable = [name: string, value: string];
type Access = Pick<Settings, 'brokerUrl' | 'upstreamUrl' | 'token'>;

/** Masking anything shorter would garble ordinary words, and the garbling would give it away. */
const leastPassword = 4;
const leastValue = 8;
export const secretName = /(PASSWORD|PASSWD|_PASS|_PWD|SECRET|TOKEN|(API|ACCESS|PRIVATE|SECRET)_?KEY)$/i;

const statedIn = ({ system }: Scenario): Variable[] =>
  [system, ...Object.values(system.components)].flatMap(({ env }) => Object.entries(env));

/** The passwords in any addresses in the text: as written, URL-decoded, and as they appear in a Basic auth header. */
export function passwordsIn(text: string): string[] {
  const inLogins = [...text.matchAll(/:\/\/([^\s:/]*):([^\s"]+)@/g)].flatMap(
    ([, user = '', password = '']) =>
      password === 'guest'
        ? []
        : [password, unescape(password), Buffer.from(unescape(`${user}:${password}`)).toString('base64')],
  );
  // A JDBC URL has its password among the parameters.
  const inParameters = [...text.matchAll(/[?&; ]password=([^\s&;"',}]+)/gi)].flatMap(([, password = '']) => [
    password,
    unescape(password),
  ]);
  return [...inLogins, ...inParameters];
}

/** The broker's password, those in other addresses, and the values of variables that are named as secrets. */
function secretsOf(scenario: Scenario, { brokerUrl, upstreamUrl, token }: Access): string[] {
  const inherited = [process.env, scenario.fileVariables].flatMap((env) =>
    Object.entries(env).map(([name, value = '']): Variable => [name, value]),
  );
  const variables = [...statedIn(scenario), ...inherited];
  const texts = [
    ...[brokerUrl, upstreamUrl].flatMap(urlsIn),
    scenario.source,
    ...Object.values(scenario.system.dependencies).map(({ url }) => url),
  ];
  return [...new Set([token, ...secretsIn(variables), ...texts.flatMap(passwordsIn)])].filter(Boolean);
}

const secretsIn = (variables: readonly Variable[]): string[] =>
  variables.flatMap(([name, value]) => [
    ...(secretName.test(name) ? value.split('\n') : []),
    ...urlsIn(value).flatMap(passwordsIn),
  ]);

/** For the variables of a compose file. Most of them are no secrets, so only those that look like one are masked. */
export const variableMasksOf = (variables: readonly Variable[]): Mask[] =>
  secretsIn(variables)
    .filter((secret) => secret.length >= leastPassword && secret !== 'guest')
    .map((secret) => [secret, '***']);

/** The secrets to overwrite in the scratch folder. A short password could match real data there, so it is matched only as `:password@`. */
export const passwordsOf = (scenario: Scenario, access: Access, more: readonly Mask[] = []): string[] =>
  [...secretsOf(scenario, access), ...more.map(([secret]) => secret)].map((secret) =>
    secret.length >= leastValue ? secret : `:${secret}@`,
  );

/** Any value under `env` may be a secret, so a log shows the variable's name, by which its owner can look it up. */
export function masksOf(scenario: Scenario, access: Access): Mask[] {
  const secrets = secretsOf(scenario, access).filter(({ length }) => length >= leastPassword);
  const values = statedIn(scenario).flatMap(([name, value]) =>
    value
      .split('\n')
      .filter(({ length }) => length >= leastValue)
      .map((part): Mask => [part, `\${${name}}`]),
  );
  return [...secrets.map((secret): Mask => [secret, '***']), ...values];
}

/** The proxy may give an instance a password of its own. */
export const addressMasksOf = (url: string): Mask[] =>
  passwordsIn(url)
    .filter(({ length }) => length >= leastPassword)
    .map((password) => [password, '***']);

/** A program may print its own arguments. A long one that mixes letters and digits may be a token, so it is masked. */
export const tokenMasksOf = (command: string): Mask[] =>
  command
    .split(/[^\w-]+/)
    .filter((word) => word.length >= leastValue && /\d/.test(word) && /[a-z]/i.test(word))
    .map((word) => [word, '***']);
