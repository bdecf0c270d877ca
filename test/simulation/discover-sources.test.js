import { join } from 'node:path';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { loadScenario } from '#dist/simulation/actions/load-scenario.js';
import { redirectionOf } from '#dist/simulation/discover/sources/addresses.js';
import { samplesFromAsyncApi } from '#dist/simulation/discover/sources/asyncapi.js';
import { readProcfile } from '#dist/simulation/discover/sources/procfile.js';
import { assertNoSecretIn } from '#dist/simulation/discover/sources/secrets.js';
import { samplesText } from '#dist/simulation/workload/samples/samples.js';
import { eventsim } from '../support/cli.js';
import { folderWith } from '../support/files.js';

describe('the addresses in variables', () => {
  it('are found by their values, and no value is repeated', () => {
    const { env, dependencies } = redirectionOf({
      BUS: 'amqps://shop:secret@mq.example/shop?heartbeat=30&verify=verify_peer',
      MAIN: 'postgres://shop:secret@localhost/shop',
      REPORTS: 'postgres://shop:secret@localhost/shop',
      JOBS: 'localhost:6379',
      PORT: '3000',
    });
    expect(env).to.deep.equal({ BUS: '${AMQP_URL}?heartbeat=30', JOBS: '${JOBS_HOST}:${JOBS_PORT}' });
    expect(dependencies).to.deep.equal({
      main: { url: '${MAIN}', env: ['MAIN', 'REPORTS'] },
      jobs: { url: 'redis://${JOBS}' },
    });
  });

  it('may be in parts, of which only the login to the broker is replaced', () => {
    const { env, dependencies } = redirectionOf({
      RABBITMQ_HOST: 'rabbit',
      RABBITMQ_PORT: '5673',
      RABBITMQ_MANAGEMENT_PORT: '15672',
      RABBITMQ_VHOST: 'shop',
      RABBITMQ_USERNAME: 'shop',
      RABBITMQ_PASSWORD: 'secret',
      PGHOST: '127.0.0.1',
      PGPORT: '5432',
      PGPASSWORD: 'secret',
    });
    expect(env).to.deep.equal({
      RABBITMQ_HOST: '${AMQP_HOST}',
      RABBITMQ_PORT: '${AMQP_PORT}',
      RABBITMQ_VHOST: '/',
      RABBITMQ_USERNAME: 'guest',
      RABBITMQ_PASSWORD: 'guest',
      PGHOST: '${POSTGRES_HOST}',
      PGPORT: '${POSTGRES_PORT}',
    });
    expect(dependencies).to.deep.equal({ postgres: { url: 'postgres://${PGHOST}:${PGPORT}' } });
  });

  it('go around the proxy if a store has a host and no port that is known', () => {
    const unproxied = (variables) => redirectionOf(variables).unproxied;
    for (const name of ['PGHOST', 'REDIS_HOST', 'DB_HOST'])
      expect(unproxied({ [name]: 'localhost' })).to.deep.equal([name]);
    expect(unproxied({ DB_HOST: 'localhost', DB_PORT: '5433' })).to.deep.equal(['DB_HOST']);
    expect(unproxied({ DB_HOST: 'localhost', DB_PORT: '5432', SMTP_HOST: 'localhost' })).to.deep.equal([]);
  });

  it("of a scenario's envFile fill in its dependencies, except for the broker's", async () => {
    const system = {
      name: 'shop',
      envFile: '.env',
      dependencies: { db: '${STORE}', bus: 'tcp://${AMQP_HOST}:1' },
      components: { sink: { command: 'true' } },
    };
    const folder = folderWith({
      '.env':
        '\ufeff# ours\r\n  \r\nPASS=secret\rexport STORE="postgres://shop:${PASS}@localhost/shop"\r\nAMQP_HOST=production\r\n',
      'scenario.yaml': stringify({ system, duration: '1s', lifecycle: { endsAt: 'sink' } }),
    });
    const { dependencies } = (await loadScenario(join(folder, 'scenario.yaml'))).system;
    expect([dependencies.db.url, dependencies.bus.url]).to.deep.equal([
      'postgres://shop:secret@localhost/shop',
      'tcp://${AMQP_HOST}:1',
    ]);
  });
});

describe('a Procfile', () => {
  it('may have comments, blank lines, CRLF and colons in its commands', () => {
    const commands = readProcfile('Procfile', '# shop\r\n\r\nweb:  gunicorn app:api \r\nbill-2:node a.js');
    expect([...commands]).to.deep.equal([
      ['web', 'gunicorn app:api'],
      ['bill-2', 'node a.js'],
    ]);
  });

  it('is refused by the line that is wrong', () => {
    expect(() => readProcfile('Procfile', 'a: b\nnode worker.js')).to.throw('Procfile:2: Expected a name');
    expect(() => readProcfile('Procfile', 'a: b\na: c')).to.throw('Procfile:2: The name "a" is here twice');
  });

  for (const command of [
    'psql postgres://a:hunter2@db/x',
    'API_TOKEN=abc node a.js',
    'w --db-password abc',
    "curl -H 'Authorization: Bearer abc' x",
    'curl -u me:abc x',
    'redis-cli -a abc flushall',
  ])
    it(`may not bring the secret in ${command} into a scenario`, () => {
      expect(() => assertNoSecretIn([{ worker: { command } }])).to.throw('must not go into a scenario');
      assertNoSecretIn([command.replace(/hunter2|abc/, '$SECRET')]);
    });
});

describe('the examples of an AsyncAPI file', () => {
  const linesFrom = (document) =>
    samplesText(samplesFromAsyncApi('api.yaml', stringify(document)))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  const properties = { contentType: 'application/json' };
  const ordered = { $ref: '#/components/messages/ordered' };
  const components = { messages: { ordered: { examples: [{ payload: { orderId: 'A-1' } }] } } };

  it('are those that others publish, in version 2', () => {
    const bindings = { amqp: { is: 'routingKey', exchange: { name: 'shop' } } };
    const channels = {
      'order.{region}': {
        parameters: { region: { schema: { enum: ['eu'] } } },
        bindings,
        publish: { message: ordered },
      },
      shipped: { subscribe: { message: ordered } },
    };
    expect(linesFrom({ asyncapi: '2.6.0', channels, components })).to.deep.equal([
      { exchange: 'shop', routingKey: 'order.eu', properties, body: { orderId: 'A-1' } },
    ]);
  });

  it('are those that come from outside, in version 3, and may be built from a schema', () => {
    const payload = {
      required: ['id'],
      properties: {
        id: { examples: [7] },
        note: { type: 'string' },
        lines: { items: { properties: { sku: { example: 'x' } } } },
      },
    };
    const channels = {
      in: { address: 'orders', messages: { one: { payload } } },
      paid: { messages: { ordered } },
    };
    const on = (action, name) => ({ action, channel: { $ref: `#/channels/${name}` } });
    const operations = { a: on('receive', 'in'), b: on('send', 'paid'), c: on('receive', 'paid') };
    expect(linesFrom({ asyncapi: '3.0.0', channels, operations, components })).to.deep.equal([
      { exchange: '', routingKey: 'orders', properties, body: { id: 7, lines: [{ sku: 'x' }] } },
    ]);
  });

  it('are asked for if there are none', () => {
    expect(() => linesFrom({ asyncapi: '2.6.0', channels: { a: { publish: { message: {} } } } })).to.throw(
      'has no example',
    );
  });
});

describe("another tool's file in place of a scenario", () => {
  const files = {
    Procfile: 'web: a: b [\n',
    'stack.yml': 'services:\n  a: { image: b }\n',
    'api.json': '{\n  "asyncapi": "3.0.0"\n}',
  };
  for (const command of ['init', 'run', 'explore'])
    it(`is recognised by ${command}, which points to discover`, async () => {
      const cwd = folderWith(files);
      for (const name of Object.keys(files)) {
        const { code, stderr } = await eventsim([command, name], { cwd });
        expect([code, stderr]).to.satisfy(
          ([exit, text]) => exit === 2 && new RegExp(`eventsim discover .*--from ${name}`).test(text),
        );
      }
    });
});
