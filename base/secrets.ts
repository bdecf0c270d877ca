import { unescape } from 'node:querystring';

const known = new Set<string>();
const credentials = /\b([a-z][a-z0-9+.-]{0,20}:\/\/[^\s:/]{0,200}:)(\S{1,500})@/gi;

/** Remembers the password in this URL, so that `redact` also hides it where it appears outside a URL. */
export function rememberPassword(url: string): void {
  const password = /:\/\/[^:/]*:(.+)@/s.exec(url)?.[1];
  // A short password, or RabbitMQ's default `guest`, also occurs in ordinary words. Masking it there would garble
  // the text, and a reader could guess the password from the gaps.
  if (password === undefined || password.length < 4 || password === 'guest') return;
  known.add(password).add(unescape(password));
}

/** Replaces the password of every URL in the text, and every remembered password, with `***`. */
export function redact(text: string): string {
  let safe = text.replace(credentials, '$1***@');
  for (const password of known) safe = safe.replaceAll(password, '***');
  return safe;
}
