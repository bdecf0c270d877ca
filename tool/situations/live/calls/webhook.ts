import { unescape } from 'node:querystring';
import { codeOf, InputError } from '../../../../base/errors.js';
import { jsonOf } from '../../../../schemas/model/values.js';
import type { ActionSpec } from '../../action.js';
import { type DetectedSituation, fieldsOfSituation } from '../../event.js';
import { Formula } from '../../formula.js';
import type { Attempt } from './attempt.js';

const placeholder = /\$\{([^}]*)\}/g;

/** The names of the environment variables that an action's URL and headers read. */
export const variablesOf = ({ webhook = '', headers = {} }: ActionSpec): string[] =>
  [webhook, ...Object.values(headers)].flatMap((text) =>
    [...text.matchAll(placeholder)].map(([, name = '']) => name),
  );

/** The URL and the headers, which come from the rules file and the environment alone. No event can change them. */
function addressOf(rule: string, spec: ActionSpec): { url: URL; headers: Headers } {
  const refuse = (problem: string): InputError =>
    new InputError(`The webhook of the rule ${rule} ${problem}.`);
  const unset = variablesOf(spec).find((name) => !process.env[name]);
  if (unset !== undefined)
    throw refuse(
      `reads the environment variable ${unset}, which is not set. An event's values can go only in its body`,
    );
  const expand = (text: string): string =>
    text.replace(placeholder, (_, name: string) => process.env[name] ?? '');

  const address = expand(spec.webhook ?? '');
  if (!URL.canParse(address) || !/^https?:/i.test(address)) throw refuse('is not an http:// or https:// URL');
  const url = new URL(address);
  const headers = new Headers({ 'content-type': 'application/json' });
  // fetch refuses a URL with a login, so it is sent as curl would send it.
  if (url.username + url.password !== '')
    headers.set(
      'authorization',
      `Basic ${Buffer.from(unescape(`${url.username}:${url.password}`)).toString('base64')}`,
    );
  url.username = url.password = '';
  for (const [name, value] of Object.entries(spec.headers ?? {})) {
    try {
      headers.set(name, expand(value));
    } catch {
      // The error would quote the value.
      throw refuse(`has a line break or another forbidden character in its header ${name}`);
    }
  }
  return { url, headers };
}

/** Posts each situation as JSON. Throws an InputError if the environment does not give a usable URL and headers. */
export function webhookAttempt(rule: string, spec: ActionSpec): Attempt {
  const { url, headers } = addressOf(rule, spec);
  const fields =
    spec.body && Object.entries(spec.body).map(([name, source]) => [name, new Formula(source)] as const);
  const bodyOf = (situation: DetectedSituation): object =>
    fields
      ? Object.fromEntries(
          fields.map(([name, formula]) => [name, formula.of(fieldsOfSituation(situation)) ?? null]),
        )
      : situation;

  return async (situation, signal) => {
    try {
      const { ok, status, body } = await fetch(url, {
        method: 'POST',
        headers: { 'idempotency-key': `${situation.id}-${situation.phase}`, ...Object.fromEntries(headers) },
        body: jsonOf(bodyOf(situation)),
        // Following a redirect could take the headers' secrets to another host.
        redirect: 'manual',
        signal,
      });
      await body?.cancel().catch(() => {});
      const mayPass = status >= 500 || status === 408 || status === 429;
      return ok ? undefined : { reason: `it answered ${status}`, isFinal: !mayPass };
    } catch (error) {
      // Only the code is given, since the message may quote the URL.
      const code = codeOf((error as Error).cause);
      return { reason: `the request failed${typeof code === 'string' ? `: ${code}` : ''}`, isFinal: false };
    }
  };
}
