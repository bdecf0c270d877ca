// Images that stand in for public ones, since the tests can reach no registry. Each has the public image's name, and
// behaves like it in what a test depends on. Its programs are this machine's.
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadSettings } from '#dist/runtime/settings.js';
import { cachedBin } from '#dist/simulation/testbed/broker/conda.js';
import { withLibraries } from './engine.js';
import { postgresProgram } from './postgres.js';
import { fromConda } from './programs.js';

export const shellTools = () =>
  withLibraries(
    '/bin/sh',
    '/bin/bash',
    ...'env basename dirname cat cp df grep id install ls mkdir mkfifo readlink rm sed sleep touch tr uname'.split(
      ' ',
    ),
  );

/** Like the official image, it first runs a server that answers only on a Unix socket. */
export function importPostgresImage(engine) {
  const bin = dirname(postgresProgram('initdb'));
  const programs = ['initdb', 'postgres', 'pg_ctl', 'pg_isready', 'psql'].map((name) => join(bin, name));
  const folders = [
    '/usr/share/postgresql',
    '/usr/share/zoneinfo',
    ...['../lib', '../share'].map((path) => join(bin, path)),
  ];
  const start = `#!/bin/sh -e
    echo "$POSTGRES_PASSWORD" >/tmp/password
    initdb --no-sync -U "$POSTGRES_USER" --pwfile /tmp/password
    echo 'host all all all scram-sha-256' >>$PGDATA/pg_hba.conf
    pg_ctl -o "-k /tmp -h ''" --wait start
    psql -h /tmp -U "$POSTGRES_USER" postgres -c "create database $POSTGRES_USER"
    sleep 2
    pg_ctl --wait stop
    exec postgres -k /tmp -h 0.0.0.0`;
  return engine.importImage('postgres:16', {
    paths: [...shellTools(), ...withLibraries(...programs), ...folders.filter((path) => existsSync(path))],
    files: { '/start': start },
    changes: [`ENV PATH=${bin}:/usr/bin:/bin`, 'ENV PGDATA=/tmp/data', 'USER node', 'CMD ["/start"]'],
  });
}

/** Like the official image, it enables only the management and Prometheus plug-ins, and lets guest in from anywhere. */
export function importRabbitMqImage(engine, name) {
  const cached = cachedBin(loadSettings().cacheDir);
  const prefix = dirname(
    realpathSync(existsSync(cached) ? cached : fromConda('rabbitmq', ['rabbitmq-server=4.2'], 'micromamba')),
  );
  const [erlang, rabbitmq] = ['erlang', 'rabbitmq'].map((folder) => join(prefix, 'lib', folder));
  const native = readdirSync(erlang, { recursive: true }).filter((path) =>
    /(beam\.smp|epmd|crypto\.so|asn1rt_nif\.so)$/.test(path),
  );
  const variables = {
    PATH: `${rabbitmq}/sbin:${erlang}/bin:/usr/bin:/bin`,
    LD_LIBRARY_PATH: `${prefix}/lib`,
    LANG: 'C.UTF-8',
    HOME: '/tmp',
    RABBITMQ_CONFIG_FILE: '/etc/rabbitmq/rabbitmq.conf',
    RABBITMQ_ENABLED_PLUGINS_FILE: '/etc/rabbitmq/enabled_plugins',
    RABBITMQ_MNESIA_BASE: '/tmp/data',
    RABBITMQ_LOG_BASE: '/tmp/log',
  };
  return engine.importImage(name, {
    paths: [...shellTools(), erlang, rabbitmq, ...withLibraries(...native.map((path) => join(erlang, path)))],
    files: {
      '/etc/rabbitmq/rabbitmq.conf': 'loopback_users.guest = false\nlog.console = true\n',
      '/etc/rabbitmq/enabled_plugins': '[rabbitmq_management,rabbitmq_prometheus].',
    },
    changes: [
      ...Object.entries(variables).map(([key, value]) => `ENV ${key}=${value}`),
      'CMD ["rabbitmq-server"]',
    ],
  });
}
