import type { DependencyProtocol } from '../../../../base/dependency-url.js';
import type { Service } from './compose-model.js';

/** The URL of a service at this address, with the login and the database that the variables of its image give it. */
export function storeUrl(protocol: DependencyProtocol, service: Service, address: string): string {
  const value = (...names: string[]): string | undefined =>
    names.map((name) => service.environment[name]).find(Boolean) ?? undefined;
  const url = (user = '', password = '', database = ''): string => {
    const login = [user, ...(password ? [password] : [])].map(encodeURIComponent).join(':');
    return `${protocol}://${login && `${login}@`}${address}${database && `/${encodeURIComponent(database)}`}`;
  };
  const postgres = (...names: string[]): string | undefined =>
    value(...names.flatMap((name) => [`POSTGRES_${name}`, `POSTGRESQL_${name}`]));
  const mysql = (name: string): string | undefined => value(`MARIADB_${name}`, `MYSQL_${name}`);
  switch (protocol) {
    case 'postgres': {
      const user = postgres('USER', 'USERNAME') ?? 'postgres';
      return url(user, postgres('PASSWORD'), postgres('DB', 'DATABASE') ?? user);
    }
    case 'mysql':
      return url(
        mysql('USER') ?? 'root',
        mysql(mysql('USER') ? 'PASSWORD' : 'ROOT_PASSWORD'),
        mysql('DATABASE'),
      );
    case 'redis':
      return url(
        '',
        /--requirepass\s+(\S+)/.exec(service.command?.join(' ') ?? '')?.[1] ?? value('REDIS_PASSWORD'),
      );
    case 'http':
    case 'tcp':
      return url();
  }
}
