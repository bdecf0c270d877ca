import { unescape } from 'node:querystring';
import { InputError } from './errors.js';

export type DependencyProtocol = 'postgres' | 'mysql' | 'redis' | 'http' | 'tcp';

/** How the proxy encrypts its link to a service. The names and their meanings are those of PostgreSQL's `sslmode`. */
export type TlsMode = 'disable' | 'prefer' | 'require' | 'verify-ca' | 'verify-full';

/** Where a dependency is, and how to reach it. It holds no password, since each client logs in by itself. */
export interface DependencyAddress {
  protocol: DependencyProtocol;
  host: string;
  port: number;
  tls: TlsMode;
  /** The paths of PEM files: the authority to trust, and the certificate and key with which to log in. */
  caFile?: string | undefined;
  certFile?: string | undefined;
  keyFile?: string | undefined;
}

interface Scheme {
  protocol: DependencyProtocol;
  port: number;
  /** For a scheme that means TLS, its twin without. */
  plain?: string;
}

const schemes = new Map<string, Scheme>([
  ['postgres', { protocol: 'postgres', port: 5432 }],
  ['postgresql', { protocol: 'postgres', port: 5432 }],
  ['mysql', { protocol: 'mysql', port: 3306 }],
  ['mysql2', { protocol: 'mysql', port: 3306 }],
  ['mariadb', { protocol: 'mysql', port: 3306 }],
  ['redis', { protocol: 'redis', port: 6379 }],
  ['rediss', { protocol: 'redis', port: 6379, plain: 'redis' }],
  ['http', { protocol: 'http', port: 80 }],
  ['https', { protocol: 'http', port: 443, plain: 'http' }],
  ['amqp', { protocol: 'tcp', port: 5672 }],
  ['mqtt', { protocol: 'tcp', port: 1883 }],
  ['mongodb', { protocol: 'tcp', port: 27_017 }],
]);

/** The values that the clients of PostgreSQL, MySQL and Redis use to ask for TLS, in lower case and with only letters. */
const tlsModes = new Map<string, TlsMode>([
  ['disable', 'disable'],
  ['disabled', 'disable'],
  ['false', 'disable'],
  ['allow', 'prefer'],
  ['prefer', 'prefer'],
  ['preferred', 'prefer'],
  ['require', 'require'],
  ['required', 'require'],
  ['noverify', 'require'],
  ['trust', 'require'],
  ['verifyca', 'verify-ca'],
  ['verifyfull', 'verify-full'],
  ['verifyidentity', 'verify-full'],
  ['true', 'verify-full'],
]);

/** It is split by hand because `URL` rewrites what it parses, and the client must get the user's own spelling. */
const urlForm =
  /^(?<prefix>jdbc:)?(?<scheme>[a-z][a-z\d.-]*)(?<driver>\+[\w.-]+)?:\/\/(?<login>[^/?#]*@)?(?<host>\[[\da-f:.]+\]|[\w.-]+)(?::(?<port>\d{1,5}))?(?<path>[/;][^?]*)?(?:\?(?<query>.*))?$/is;

const letters = (text: string): string => text.toLowerCase().replace(/[^a-z]/g, '');
const nameOf = (parameter: string): string => letters(parameter.split('=')[0] ?? '');
const isAboutTls = (parameter: string): boolean =>
  /^(ssl|tls$|usessl$|requiressl$|verifyservercertificate$|serversslcert$|channelbinding$)/.test(
    nameOf(parameter),
  );

function partsOf(url: string): Partial<Record<string, string>> {
  const parts = urlForm.exec(url.trim())?.groups;
  // No message quotes the URL, which may hold a password.
  if (!parts)
    throw new InputError(
      'Expected a URL with one host, such as postgres://app@127.0.0.1:5432/shop or tcp://127.0.0.1:1883. In a password, write / as %2F, ? as %3F and # as %23.',
    );
  return parts;
}

/** Reads the URL of a dependency. Throws an InputError if the proxy could not stand in for it. */
export function dependencyAddress(url: string): DependencyAddress {
  const { scheme = '', driver, host = '', port: stated, query = '' } = partsOf(url);
  const known = schemes.get(scheme.toLowerCase());
  const protocol = known?.protocol ?? 'tcp';
  const port = Number(stated ?? known?.port);
  if (driver === '+srv')
    throw new InputError('The proxy does not look up SRV records. Name one host and its port.');
  if (!(port >= 1 && port <= 65_535)) throw new InputError('Give the URL a port from 1 to 65535.');
  const address = { protocol, host: host.replace(/^\[|\]$/g, ''), port };
  if (protocol === 'tcp') return { ...address, tls: 'disable' };
  if (protocol === 'http') return { ...address, tls: known?.plain ? 'verify-full' : 'disable' };

  const parameters = new Map(
    query.split('&').map((each) => [nameOf(each), unescape(each.replace(/^[^=]*=?/, ''))]),
  );
  const valueOf = (...names: string[]): string | undefined =>
    names.map((name) => parameters.get(name)).find(Boolean);
  if (valueOf('host', 'hostaddr', 'port', 'socket', 'unixsocket', 'socketpath') !== undefined)
    throw new InputError(
      'A host, port or socket after the ? would lead around the proxy. Put the host and port before the path.',
    );
  const mode = valueOf('sslmode', 'ssl', 'usessl', 'tls')?.replace(/^1$/, 'true').replace(/^0$/, 'false');
  const caFile = valueOf('sslrootcert', 'sslca', 'sslcacerts', 'serversslcert');
  const ofRedis = letters(valueOf('sslcertreqs') ?? '').endsWith('none') ? 'require' : 'verify-full';
  const unstated = protocol !== 'redis' ? 'prefer' : known?.plain ? ofRedis : 'disable';
  const tls = mode === undefined ? unstated : tlsModes.get(letters(mode));
  if (tls === undefined)
    throw new InputError('Write its TLS mode as sslmode=disable, prefer, require, verify-ca or verify-full.');
  return {
    ...address,
    // PostgreSQL's own clients check the certificate whenever they are given an authority.
    tls: caFile !== undefined && (tls === 'require' || tls === 'prefer') ? 'verify-ca' : tls,
    caFile: caFile === 'system' ? undefined : caFile,
    certFile: valueOf('sslcert', 'sslcertfile'),
    keyFile: valueOf('sslkey', 'sslkeyfile'),
  };
}

/** The same URL, leading to a port of the proxy. The client is to speak plainly there, so what asks for TLS is taken out. */
export function throughProxy(url: string, port: number, host = '127.0.0.1'): string {
  const { prefix = '', scheme = '', driver = '', login = '', path = '', query } = partsOf(url);
  const { protocol } = dependencyAddress(url);
  const stated = query?.split('&') ?? [];
  const kept =
    protocol === 'tcp' || protocol === 'http' ? stated : stated.filter((each) => !isAboutTls(each));
  const plain = schemes.get(scheme.toLowerCase())?.plain ?? scheme;
  return `${prefix}${plain}${driver}://${login}${host}:${port}${path}${kept.length > 0 ? `?${kept.join('&')}` : ''}`;
}
