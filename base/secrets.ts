import { unescape } from 'node:querystring';

const known = new Set<string>();
const credentials = /\b([a-z][a-z0-9+.-]{0,20}:\/\/[^\s:/]{0,200}:)(\S{1,500})@/gi;

/** From now on, `redact` hides this address's password even where it stands alone. */
export function rememberPassword(url: string): void {
  const password = /:\/\/[^:/]*:(.+)@/s.exec(url)?.[1];
  // Masking a short password, or RabbitMQ's published default, would garble ordinary words and so give it away.
  if (password === undefined || password.length < 4 || password === 'guest') return;
  known.add(password).add(unescape(password));
}

export function redact(text: string): string {
  let safe = text.replace(credentials, '$1***@');
  for (const password of known) safe = safe.replaceAll(password, '***');
  return safe;
}
