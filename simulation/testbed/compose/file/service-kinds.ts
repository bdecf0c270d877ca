// Tells what a service is, mostly by the image that it runs or is built on.
import { readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { DependencyProtocol } from '../../../../base/dependency-url.js';
import { portsOf, type Service } from './compose-model.js';

export interface StoreKind {
  title: string;
  protocol: DependencyProtocol;
  port: number;
}

const stores: [image: RegExp, title: string, protocol: DependencyProtocol, port: number][] = [
  [/^(postgres(ql)?|postgis|timescaledb(-ha)?|pgvector)(-\d+.*)?$/, 'PostgreSQL', 'postgres', 5432],
  [/^(mysql(-server)?|percona(-server)?)$/, 'MySQL', 'mysql', 3306],
  [/^mariadb$/, 'MariaDB', 'mysql', 3306],
  [/^(redis(-stack)?(-server)?|valkey|keydb|dragonfly)$/, 'Redis', 'redis', 6379],
  [/^mongo(db)?(-(community|enterprise)-server)?$/, 'MongoDB', 'tcp', 27_017],
  [/^documentdb(-local)?$/, 'DocumentDB', 'tcp', 10_260],
  [/^(mssql-server.*|azure-sql-edge)$/, 'SQL Server', 'tcp', 1433],
  [/^(cassandra|scylla)$/, 'Cassandra', 'tcp', 9042],
  [/^memcached$/, 'Memcached', 'tcp', 11_211],
  [/^(elasticsearch|opensearch)$/, 'Elasticsearch', 'tcp', 9200],
  [/^clickhouse(-server)?$/, 'ClickHouse', 'tcp', 8123],
  [/^couchdb$/, 'CouchDB', 'tcp', 5984],
  [/^influxdb$/, 'InfluxDB', 'tcp', 8086],
  [/^neo4j$/, 'Neo4j', 'tcp', 7687],
  [/^minio$/, 'MinIO', 'tcp', 9000],
];

export const textOf = (path: string): string =>
  statSync(path, { throwIfNoEntry: false })?.isFile() ? readFileSync(path, 'utf8') : '';

export const dockerfileOf = ({ build }: Service): string =>
  build ? (build.dockerfile_inline ?? textOf(resolve(build.context, build.dockerfile ?? 'Dockerfile'))) : '';

/** `postgres` for `docker.io/bitnami/postgres:16`. For a service that is built, it is the image that the build ends on. */
export function imageNameOf(service: Service): string {
  const bases = [...dockerfileOf(service).matchAll(/^\s*FROM\s+(?:--\S+\s+)*(\S+)/gim)];
  const path = (bases.at(-1)?.[1] ?? service.image ?? '').toLowerCase().replace(/@.*|:[^/]*$/, '');
  return path.replace('mssql/server', 'mssql-server').split('/').at(-1) ?? '';
}

export function storeKindOf(service: Service): StoreKind | undefined {
  const image = imageNameOf(service);
  const [, title, protocol, port] = stores.find(([pattern]) => pattern.test(image)) ?? [];
  if (title === undefined || protocol === undefined || port === undefined) return undefined;
  const words = [...(service.entrypoint ?? []), ...(service.command ?? [])].join(' ');
  // A store's image also has its client, which a service may run to seed the store.
  if (
    /\b(psql|pg_restore|pg_dump|mysql|redis-cli|mongosh|mongo(import|restore)?)\s/.test(words) &&
    !/server|mysqld|mongod\b|entrypoint/.test(words)
  )
    return undefined;
  const { PGPORT, MYSQL_TCP_PORT } = service.environment;
  const stated = /(?:--port[= ]|-p |\bport=)(\d+)/.exec(words)?.[1] ?? PGPORT ?? MYSQL_TCP_PORT;
  return { title, protocol, port: Number(stated) || port };
}

export function isRabbitMq(service: Service): boolean {
  const image = imageNameOf(service);
  if (/exporter|perf-test|admin/.test(image)) return false;
  return (
    /^rabbitmq($|-(delayed|management|server|with|plugins))/.test(image) || portsOf(service).includes(5672)
  );
}
