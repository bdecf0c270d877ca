import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { expect } from 'chai';
import { ModelClient } from 'eventsim/model';
import { freshBroker } from '../support/broker.js';
import { eventsim, eventually, startNode } from '../support/cli.js';
import { folderWith, root } from '../support/files.js';
import { metamodelOf } from '../support/metamodel.js';
import { relayTo } from '../support/relay.js';
import { runShop, sales } from '../support/stage.js';
import { startTool } from '../support/tool.js';

const example = join(root, 'sut-example/sensors');
const sensors = readFileSync(join(example, 'sensors.yaml'), 'utf8');
const sensor = (id, battery, rest) => ({ $class: 'Sensor', id, name: id, battery, ...rest });
const second = (change) => sensors.replace('version: 1', 'version: 2').replace('site: string', change);
const refusalOf = (promise) =>
  promise.then(
    () => 'it was taken',
    (error) => error.message,
  );

describe('a Tool with the metamodel of a user', () => {
  let url, tool, closers;
  const farm = (method, path, body) => tool.call(method, `/systems/farm/1/${path}`, body);
  const ids = async (query = '') =>
    (await farm('GET', `elements?class=Endpoint${query}`)).body.items.map(({ element }) => element.id);
  async function clientOf(source = sensors, brokerUrl = url) {
    const client = await ModelClient.connect(metamodelOf(source).descriptor, { brokerUrl, system: 'farm' });
    closers.push(() => client.close());
    return client;
  }
  /** Returns the events so far, in a list that goes on filling. */
  async function listen(query) {
    const events = [];
    const request = get(`${tool.address}/systems/farm/1/changes?${query}`, (response) => {
      let rest = '';
      response
        .setEncoding('utf8')
        .on('error', () => {})
        .on('data', (text) => {
          const blocks = (rest + text).split('\n\n');
          rest = blocks.pop();
          for (const [, kind, data] of blocks.map((block) => /^event: (.*)\ndata: (.*)$/.exec(block)))
            events.push({ ...JSON.parse(data), kind: kind === 'change' ? JSON.parse(data).op : kind });
        });
    });
    closers.push(() => request.on('error', () => {}).destroy());
    await eventually(() => events.length > 0);
    return events;
  }

  beforeEach(async () => {
    [url, closers] = [await freshBroker(), []];
    tool = await startTool(url);
    expect((await tool.call('POST', '/metamodels', sensors)).status).to.equal(201);
  });
  afterEach(async () => {
    await Promise.all(closers.map((close) => close()));
    expect((await tool.stop()).code).to.equal(0);
  });

  it('runs the example from the package that it hands out, and sees the battery run low', async () => {
    const cwd = folderWith();
    cpSync(example, cwd, { recursive: true });
    writeFileSync(
      join(cwd, 'model.tgz'),
      Buffer.from(await (await fetch(`${tool.address}/metamodels/sensors/latest/package`)).arrayBuffer()),
    );
    const npm = spawnSync('npm', ['install', '--offline', '--no-audit', './model.tgz'], {
      cwd,
      encoding: 'utf8',
    });
    expect(npm.status, npm.stderr).to.equal(0);
    symlinkSync(root, join(cwd, 'node_modules/eventsim'));
    const { code, stdout, stderr } = await startNode(['field.js'], { cwd, env: { EVENTSIM_BROKER_URL: url } })
      .done;
    expect([code, stdout.match(/.*violates.*/g)], stderr).to.deep.equal([
      0,
      ['barn violates battery >= 20: {"battery":10}'],
    ]);
    expect(await tool.metrics()).to.match(
      /elements_in_violation{.*class="Sensor",constraint="battery >= 20"} 1/,
    );
    expect((await farm('GET', 'elements/barn')).body.element).to.include({ battery: 10, gateway: 'north' });
    await farm('POST', 'mutations', { metamodel: 'sensors', remove: ['north'] });
    expect((await farm('GET', 'elements')).body.items).to.deep.equal([]);
  });

  it('takes a tree whole or not at all, and says why not', async () => {
    const client = await clientOf();
    const gateway = (id, ...held) => ({ $class: 'Gateway', id, site: 'x', sensors: held });
    expect(await client.put(gateway('g', sensor('a', 50), 'later'))).to.equal(2);
    expect(await refusalOf(client.put(gateway('h', sensor('b', 50), 'a')))).to.include(
      '"a" would have more than 1 as "gateway"',
    );
    expect(await refusalOf(client.put(gateway('later')))).to.include('takes a Sensor and no Gateway');
    expect(await refusalOf(client.put(sensor('c', 'full')))).to.equal(
      'Sensor "c" needs a number in "battery", and has "full".',
    );
    expect(await refusalOf(client.remove('@component/x'))).to.include("are the Tool's");
    expect(
      await refusalOf((await clientOf(sensors.replace('type: double', 'type: float'))).put(sensor('c', 1))),
    ).to.include("differs from the Tool's");
    expect(await ids()).to.deep.equal(['g', 'a']);
    const mutation = { metamodel: 'sensors@1', version: 7, put: [sensor('d', 30)] };
    expect([
      (await farm('POST', 'mutations', mutation)).body,
      (await farm('POST', 'mutations', mutation)).body,
    ]).to.deep.equal([{ changed: 1 }, { changed: 0 }]);
  });

  it("keeps users' references from harming its own elements, and removes what names its container", async () => {
    const put = async (...elements) =>
      (await farm('POST', 'mutations', { metamodel: 'sensors', put: elements })).status;
    expect(await put(sensor('a', 50, { gateway: '@component/billing' }))).to.equal(422);
    expect(
      await put(sensor('a', 50, { gateway: 'g', dependsOn: ['@component/billing'] }), {
        $class: 'Gateway',
        id: 'g',
        site: 'x',
      }),
    ).to.equal(200);
    expect(await ids(`&filter=${encodeURIComponent('"a" in element.sensors')}`)).to.deep.equal(['g']);
    expect(
      (await farm('GET', 'elements?class=Sensor&filter=element.batery>1')).body.error.message,
    ).to.include('Did you mean "battery"?');
    await farm('POST', 'mutations', { metamodel: 'sensors', remove: ['g'] });
    expect(await ids()).to.deep.equal([]);
  });

  it('holds a subclass in another metamodel to the newest constraints of its base', async () => {
    await tool.call(
      'POST',
      '/metamodels',
      'name: more\nextends: sensors\nclasses: { Solar: { extends: Sensor } }',
    );
    await farm('POST', 'mutations', { metamodel: 'more', put: [sensor('a', 50, { $class: 'Solar' })] });
    await tool.call('POST', '/metamodels', second('site: string').replace('>= 20', '>= 60'));
    await eventually(async () =>
      (await tool.metrics()).includes('class="Solar",constraint="battery >= 60"} 1'),
    );
  });

  it('checks new versions, serves old clients, and keeps it all through a SIGKILL', async () => {
    const { status, body } = await tool.call('POST', '/metamodels', second('site: int'));
    expect([status, body.error.details]).to.deep.equal([
      409,
      ['In sensors@2, Gateway.site is a required int, but in sensors@1 it is a required string.'],
    ]);
    const statuses = [];
    for (const source of [
      sensors,
      sensors.replace('>= 20', '>= 30'),
      second('site: string\n      mast: { type: int, default: 4 }'),
      'name: [',
      'name: more\nextends: sensors\nclasses: { Solar: { extends: Sensor } }',
    ])
      statuses.push((await tool.call('POST', '/metamodels', source)).status);
    expect(statuses).to.deep.equal([200, 409, 201, 422, 201]);
    const before = await tool.call('GET', '/metamodels/sensors/2');
    await tool.stop('SIGKILL');
    tool = await startTool(url, { dataDir: tool.dataDir });
    expect(await tool.call('GET', '/metamodels/sensors/latest')).to.deep.equal(before);
    await (await clientOf()).put({ $class: 'Gateway', id: 'g', site: 'x' });
    expect((await farm('GET', 'elements/g')).body).to.nested.include({
      metamodel: 'sensors@1',
      'element.mast': 4,
    });
    expect((await tool.call('DELETE', '/metamodels/sensors/1')).body.error.details).to.deep.equal([
      'There are elements of Gateway.',
    ]);
    expect((await tool.call('DELETE', '/metamodels/sensors/2')).body.error.details).to.deep.equal([
      'more@1 extends it.',
    ]);
    expect((await tool.call('DELETE', '/metamodels/more')).body).to.deep.equal({ removed: ['more@1'] });
    expect(
      (await tool.call('GET', '/metamodels')).body.items.map(({ name, version }) => name + version),
    ).to.deep.equal(['eventsim1', 'sensors1', 'sensors2']);
  });

  it('gives late subscribers a snapshot and then every change once, by AMQP and by server-sent events', async () => {
    const client = await clientOf();
    const filter = 'element.battery < 600';
    const batteries = new Map();
    const write = (from, to) =>
      Promise.all(
        Array.from({ length: to - from }, (_, index) => {
          const [id, battery] = [`s${(from + index) % 1201}`, 20 + (((from + index) * 7919) % 1000)];
          batteries.set(id, battery);
          return client.put(sensor(id, battery));
        }),
      );
    await write(0, 1500);
    const reader = await clientOf();
    const writing = write(1500, 4000);
    const news = [];
    const [events] = await Promise.all([
      listen(`class=Sensor&filter=${encodeURIComponent(filter)}`),
      reader.subscribe({ class: 'EPA', filter }, (each) => news.push(each)),
      writing,
    ]);
    await client.put(sensor('last', 21));
    for (const stream of [events, news]) {
      await eventually(() => stream.some(({ element }) => element?.id === 'last'));
      const view = new Map();
      for (const { kind, element } of stream.filter((each) => each.element)) {
        expect(view.has(element.id), `${kind} ${element.id}`).to.equal(
          kind === 'update' || kind === 'remove',
        );
        if (kind === 'remove') view.delete(element.id);
        else view.set(element.id, element.battery);
      }
      expect(view).to.deep.equal(
        new Map([...batteries, ['last', 21]].filter(([, battery]) => battery < 600)),
      );
      expect(stream.filter(({ element }) => !element).map(({ kind }) => kind)).to.deep.equal([
        'start',
        'synced',
      ]);
    }
  });

  it('ends a subscription when it expires, and starts one afresh after an outage', async () => {
    const relay = await relayTo(url);
    const news = [];
    const [writer, reader] = [await clientOf(), await clientOf(sensors, relay.url)];
    closers.push(async () => relay.close(await reader.close()));
    expect(await refusalOf(reader.subscribe({ class: 'Snesor' }, () => {}))).to.include(
      'Did you mean "Sensor"?',
    );
    await reader.subscribe({ class: 'Sensor' }, ({ kind, element }) =>
      news.push(element ? `${kind} ${element.id}` : kind),
    );
    await eventually(() => news.includes('synced'));
    relay.cut();
    const events = await listen('op=remove&expiresIn=6s');
    await writer.put(sensor('a', 50), sensor('b', 50));
    await writer.remove('b');
    relay.mend();
    await eventually(() => news.length === 5 && events.at(-1).kind === 'end');
    expect(news).to.deep.equal(['start', 'synced', 'start', 'snapshot a', 'synced']);
    expect(events.map(({ kind }) => kind)).to.deep.equal(['start', 'synced', 'remove', 'end']);
  });

  it("lets an error of a subscriber's listener come out, as the program's own", async () => {
    const program = `import { connect } from 'eventsim/model';
      const client = await connect({ brokerUrl: process.env.BROKER });
      await client.subscribe({}, () => { throw new Error('a slip of the listener'); });`;
    const { code, stderr } = await startNode(['--input-type=module', '-e', program], {
      env: { BROKER: url },
      timeout: 20_000,
    }).done;
    expect(stderr).to.include('Error: a slip of the listener');
    expect(code).to.equal(1);
  });

  it('pages its lists, has one shape of error, and describes every route', async () => {
    await farm('POST', 'mutations', { metamodel: 'sensors', put: [...'abcde'].map((id) => sensor(id, 50)) });
    const pages = [];
    for (let next = ''; next !== null;) {
      const { body } = await farm('GET', `elements?limit=2${next && `&after=${next}`}`);
      pages.push(body.items.map(({ element }) => element.id).join(''));
      ({ next } = body);
    }
    expect(pages).to.deep.equal(['ab', 'cd', 'e']);
    for (const [status, ...request] of [
      [404, 'GET', '/nothing'],
      [400, 'GET', '/systems?limit=0'],
      [400, 'GET', '/metamodels/%zz'],
      [400, 'POST', '/systems/farm/1/mutations', '{'],
      [422, 'GET', '/systems/farm/1/elements?filter=('],
    ]) {
      const { body } = await tool.call(...request);
      expect(body.error, request[1])
        .to.have.keys('status', 'title', 'message', 'details')
        .and.include({ status });
    }
    const { paths } = (await tool.call('GET', '/openapi.json')).body;
    expect(paths).to.include.keys(
      '/metamodels/{name}/{version}/package',
      '/systems/{system}/{systemVersion}/changes',
      '/snapshot',
    );
    expect(
      paths['/systems/{system}/{systemVersion}/elements'].get.parameters.map(({ name }) => name),
    ).to.include('filter');
  });
});

describe("the Tool's HTTP API", () => {
  const statusOf = (address, headers) =>
    new Promise((resolve) =>
      get(`${address}/healthz`, { headers }, (response) => resolve(response.resume().statusCode)),
    );

  it('needs a token off loopback, and answers no other host or origin', async () => {
    const url = await freshBroker();
    const { code, stderr } = await eventsim([
      'tool',
      '--broker',
      url,
      '--host',
      '0.0.0.0',
      '--data-dir',
      folderWith(),
    ]);
    expect([code, stderr.includes('EVENTSIM_TOKEN')]).to.deep.equal([2, true]);
    const token = 'abcdefghijklmnop';
    const tool = await startTool(url, { env: { EVENTSIM_TOKEN: token, EVENTSIM_ALLOWED_HOSTS: 'tool' } });
    const authorization = `Bearer ${token}`;
    const cases = [
      [401, {}],
      [401, { authorization: `${authorization}x` }],
      [200, { authorization }],
      [200, { authorization: `Basic ${btoa(`me:${token}`)}`, host: 'tool:1', origin: 'http://tool:1' }],
      [403, { authorization, host: 'other.example' }],
      [403, { authorization, origin: 'http://other.example' }],
      [403, { authorization, origin: 'null' }],
    ];
    const statuses = await Promise.all(cases.map(([, headers]) => statusOf(tool.address, headers)));
    await tool.stop();
    expect(statuses).to.deep.equal(cases.map(([status]) => status));
  });
});

describe('a run with system.metamodels', () => {
  it('fails when an element violates a constraint of its class', async () => {
    const program = `
      import { ModelClient } from '${import.meta.resolve('eventsim/model')}';
      const client = await ModelClient.connect(${JSON.stringify(metamodelOf(sensors).descriptor)});
      await client.put(${JSON.stringify(sensor('barn', 5))});
      console.log('reported');`;
    const { code, report } = await runShop(
      {
        system: { metamodels: 'sensors.yaml' },
        components: { field: { command: 'node field.mjs', adapter: 'own', ready: { log: 'reported' } } },
        workload: sales(5),
      },
      { files: { 'sensors.yaml': sensors, 'field.mjs': program } },
    );
    expect([code, report.lifecycles.succeeded]).to.deep.equal([1, 5]);
    expect(report.constraints[0].violations[0].observed).to.deep.equal({ id: 'barn', battery: 5 });
  });
});
