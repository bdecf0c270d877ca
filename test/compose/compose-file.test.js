// What is read from a compose file, and what is made of it. None of this needs a container engine.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { Readable } from 'node:stream';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { parseScenario } from '#dist/simulation/actions/load-scenario.js';
import { systemFromCompose } from '#dist/simulation/discover/sources/compose-file.js';
import { brokerServiceOf } from '#dist/simulation/testbed/compose/file/broker-service.js';
import { findComposeCli, readCompose } from '#dist/simulation/testbed/compose/file/compose-cli.js';
import { neededServices } from '#dist/simulation/testbed/compose/file/needed-services.js';
import { Mounts } from '#dist/simulation/testbed/compose/plan/mounts.js';
import { redirected } from '#dist/simulation/testbed/compose/plan/redirect.js';
import { LoginReplacer } from '#dist/simulation/testbed/compose/stand-in/login.js';
import { fixture, folderWith } from '../support/files.js';
import { putComposeOnPath } from '../support/programs.js';

const scenarioOf = (system) =>
  parseScenario(
    stringify({ system, duration: '1s', lifecycle: { endsAt: Object.keys(system.components) } }),
    'shop.yaml',
  );
const fileWith = (services, files) =>
  join(folderWith({ 'compose.yaml': stringify({ name: 'shop', services }), ...files }), 'compose.yaml');
const modelOf = async (...what) => readCompose(await findComposeCli(), [fileWith(...what)]);

describe('a compose file', () => {
  before(putComposeOnPath);

  it('gives a system that a scenario accepts, with no secret in it', async () => {
    const draft = await systemFromCompose(fixture('compose-shop/compose.yaml'), fixture('.'));
    expect(draft.system).to.deep.equal({
      name: 'shop',
      compose: { file: 'compose-shop/compose.yaml', broker: 'rabbitmq' },
      dependencies: { redis: { service: 'redis', protocol: 'redis' } },
      components: {
        api: { service: 'api', restart: '100ms' },
        worker: { service: 'worker', restart: '100ms' },
      },
    });
    expect(JSON.stringify(draft))
      .to.include('commander is not started: it is an admin UI')
      .and.not.include('secret');
    scenarioOf(draft.system);
  });

  it('has its stores, migrations, tools and application told apart, with its override', async () => {
    const path = fileWith(
      {
        mq: { build: { context: '.', dockerfile_inline: 'FROM rabbitmq:3-management' } },
        'orders.db': { image: 'bitnami/postgresql:16' },
        maria: { image: 'mariadb' },
        mongo: { image: 'mongo:7' },
        schema: { image: 'flyway/flyway', depends_on: ['maria'] },
        exporter: { image: 'kbudde/rabbitmq-exporter', depends_on: ['mq'] },
        proxy: { image: 'nginx', depends_on: ['web'] },
        flower: { image: 'app', command: 'celery -A app flower' },
        load: { image: 'app', profiles: ['tools'] },
        web: { image: 'registry.example/web' },
        worker: { image: 'app', environment: { BROKER: 'amqp://mq' } },
      },
      {
        'compose.override.yml': stringify({
          services: { worker: { deploy: { replicas: 3, restart_policy: { delay: '5s' } } } },
        }),
      },
    );
    const { system, notes } = await systemFromCompose(path, dirname(path));
    expect(system).to.deep.equal({
      name: 'shop',
      compose: { file: ['compose.yaml', 'compose.override.yml'], broker: 'mq', start: ['schema'] },
      dependencies: {
        'orders-db': { service: 'orders.db', protocol: 'postgres' },
        maria: { service: 'maria', protocol: 'mysql' },
        mongo: { service: 'mongo', protocol: 'tcp' },
      },
      components: { web: { service: 'web' }, worker: { service: 'worker', instances: 3, restart: '5s' } },
    });
    expect(notes.filter(({ isGuess }) => isGuess).map((note) => note.path.join('.'))).to.have.members([
      'components.web',
      'compose.start',
    ]);
    scenarioOf(system);
  });

  it('is refused if it has no application', async () => {
    const error = await systemFromCompose(fileWith({ mq: { image: 'rabbitmq' } }), '.').catch(
      (thrown) => thrown,
    );
    expect(error.message).to.match(/no service that looks like your application, but only "mq"/);
  });

  it('says which services a component needs', async () => {
    const image = 'app';
    const environment = { A: 'http://rates:80/x', CACHE_HOST: 'cache', B: 'Host=db;Port=5432', ROLE: 'web' };
    const others = Object.fromEntries(
      ['rates', 'cache', 'db', 'web', 'mq', 'auth'].map((name) => [name, { image }]),
    );
    const model = await modelOf({ ...others, worker: { image, environment, depends_on: ['mq', 'auth'] } });
    expect(neededServices(model, ['worker'], 'mq')).to.have.members([
      'worker',
      'rates',
      'cache',
      'db',
      'auth',
    ]);
  });

  it("gives the plug-ins and the definitions that the broker's Dockerfile has", async () => {
    const model = await modelOf(
      { mq: { build: '.' } },
      {
        Dockerfile:
          'FROM rabbitmq\nCOPY --chown=a:a own.conf mine.json /etc/rabbitmq/\nRUN rabbitmq-plugins enable --offline \\\n rabbitmq_shovel rabbitmq_mqtt rabbitmq_shovel_management',
        'own.conf':
          '# load_definitions = /old.json\nmanagement.load_definitions = /etc/rabbitmq/mine.json\nlisteners.tcp.default = 5680',
        'mine.json': '{"queues": [{"name": "orders"}]}',
      },
    );
    const { port, plugins, definitions } = brokerServiceOf(model, model.services.mq);
    expect([port, plugins, definitions().queues[0].name]).to.deep.equal([
      5680,
      ['rabbitmq_shovel'],
      'orders',
    ]);
  });
});

describe('a scenario with services', () => {
  const compose = { file: 'compose.yaml', broker: 'mq' };
  const worker = { service: 'worker' };
  const mistakes = [
    [{ components: { worker } }, /components.worker.service: Name its compose file/],
    [
      { compose, components: { worker: { ...worker, command: 'ls' } } },
      /command: A component with a service needs none/,
    ],
    [
      { compose, components: { worker: { ...worker, adapter: 'node' } } },
      /The probe does not work in a container/,
    ],
    [
      { compose, components: { worker, twin: worker } },
      /twin.service: system.components.worker.service names "worker" too/,
    ],
    [
      { compose, components: { worker }, dependencies: { db: { service: 'db' } } },
      /dependencies.db: Add protocol/,
    ],
    [{ compose, components: { worker }, broker: { plugins: 'rabbitmq_mqtt' } }, /opens a port of its own/],
  ];
  for (const [system, message] of mistakes)
    it(`is refused with ${message}`, () =>
      expect(() => scenarioOf({ name: 'shop', ...system })).to.throw(message));
});

describe("a container's variables", () => {
  it('are redirected where they lead to the service through the host, and nowhere else', () => {
    const way = { hosts: ['localhost'], ports: [5432], scheme: /^postgres/, to: { host: 'db', port: 6000 } };
    const kept = {
      OTHER: 'http://localhost:54321',
      NAME: 'not-localhost:5432',
      WEB_HOST: 'localhost',
      WEB_PORT: '80',
      UNSET: null,
    };
    const given = {
      A: 'postgres://u:p@localhost/x',
      B: 'localhost:5432',
      C: 'Host=localhost;Port=5432',
      PGHOST: 'localhost',
      PGPORT: '5432',
    };
    expect(redirected({ ...given, ...kept }, way)).to.deep.equal({
      A: 'postgres://u:p@db:6000/x',
      B: 'db:6000',
      C: 'Host=db;Port=6000',
      PGHOST: 'db',
      PGPORT: '6000',
      ...kept,
    });
  });
});

describe("a container's bind mounts", () => {
  it('give a store none of its old data, copy other writable folders, and keep what is read-only', () => {
    const folder = folderWith();
    for (const name of ['data', 'code', 'conf']) mkdirSync(join(folder, name));
    writeFileSync(join(folder, 'file'), '');
    const bind = (name, target, more) => ({ type: 'bind', source: join(folder, name), target, ...more });
    const given = [
      bind('data', '/var/lib/postgresql/data'),
      bind('code', '/app'),
      { type: 'volume', target: '/app/node_modules' },
      bind('conf', '/etc/app', { read_only: true }),
      bind('file', '/file'),
    ];
    const mounts = new Mounts(folderWith(), given);
    const fromUser = mounts.replace('db', given, []).filter(({ source }) => source?.startsWith(folder));
    expect(fromUser).to.deep.equal([given[3]]);
    expect(mounts.copies).to.deep.equal([
      { source: join(folder, 'code'), container: 'db', target: '/app', hidden: ['node_modules'] },
    ]);
  });
});

describe("a container's login", () => {
  const frame = (payload) => `\x01\0\0\0\0\0${String.fromCodePoint(payload.length)}${payload}\xce`;
  const handshake = (mechanism, response, vhost) =>
    [
      'AMQP\0\0\x09\x01',
      frame(
        `\0\x0a\0\x0b\0\0\0\x02xy${mechanism}\0\0\0${String.fromCodePoint(response.length)}${response}\x02en`,
      ),
      frame('\0\x0a\0\x1f12345678'),
      frame(`\0\x0a\0\x28${String.fromCodePoint(vhost.length)}${vhost}\0\0`),
      'and all the rest',
    ].join('');
  async function through(text, size) {
    const chunks = text.match(new RegExp(`[^]{1,${size}}`, 'g')).map((part) => Buffer.from(part, 'latin1'));
    const replacer = new LoginReplacer('amqp://run:p%40ss@host/own', () => {});
    return (await buffer(Readable.from(chunks).pipe(replacer))).toString('latin1');
  }

  it("is replaced by the run's, however its bytes arrive", async () => {
    for (const size of [1, 7, 1000])
      expect(await through(handshake('\x08AMQPLAIN', 'a table', 'shop'), size)).to.equal(
        handshake('\x05PLAIN', '\0run\0p@ss', 'own'),
      );
  });

  it('is left alone in another protocol, or in a malformed frame', async () => {
    for (const text of ['AMQP\x03\x01\0\0 and more', `AMQP\0\0\x09\x01${frame('\0\x0a\0\x0b\xff')} and more`])
      expect(await through(text, 3)).to.equal(text);
  });
});
