import { unescape } from 'node:querystring';

/** Far deeper than any option of a shovel. */
const maxDepth = 20;

/**
 * Reduces the URI of a shovel or a federation upstream to the vhost that it names, as `amqp://host:port/vhost`. The login
 * and the query may hold passwords, so they are dropped as the file is read. What is left serves only to compare two URIs.
 */
function vhostNamedBy(uri: string): string {
  const [, tls, rest = ''] = /^\s*amqp(s?):\/\/(.*)/is.exec(uri) ?? [];
  // An @ after the start of a query belongs to one of its values.
  const [located = ''] = rest.split(/\?(?=\w+=)/);
  const [, host = '', port, vhost] =
    /^(\[[^\]]*\]|[^:/?]*)(?::(\d*))?(?:\/([^?]*))?/.exec(located.slice(located.lastIndexOf('@') + 1)) ?? [];
  // A URI with no host stands for the broker on which the shovel runs.
  const name = /^(|127\.0\.0\.1|\[::1\])$/.test(host) ? 'localhost' : host.toLowerCase();
  // A broker is the same one over TLS.
  const isUsual = !port || port === (tls ? '5671' : '5672');
  return `amqp://${name}:${isUsual ? 5672 : port}/${encodeURIComponent(unescape(vhost || '/'))}`;
}

/** A parameter's value with each URI reduced. That goes by its form too, since a misspelt key may hold one. */
export function withoutLogins(value: unknown, key = '', depth = 0): unknown {
  if (depth > maxDepth) return null;
  if (typeof value === 'string')
    return /uri$/i.test(key) || /^\s*amqps?:\/\//i.test(value) ? vhostNamedBy(value) : value;
  if (Array.isArray(value)) return value.map((item) => withoutLogins(item, key, depth + 1));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => [name, withoutLogins(item, name, depth + 1)]),
  );
}
