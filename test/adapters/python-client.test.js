import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { eventually } from '../support/cli.js';
import { fixture, root } from '../support/files.js';
import { pathWithPython } from '../support/python.js';
import { startTool } from '../support/tool.js';
import { faultCommand, scope, wiretap } from '../support/wire.js';

const sensors = readFileSync(join(root, 'sut-example/sensors/sensors.yaml'), 'utf8');
const sensor = (id, battery, rest) => ({ class: 'Sensor', put: { id, name: id, battery }, ...rest });
const drop = (fields) => faultCommand({ kind: 'drop', step: 'publish', components: ['field'], ...fields });

describe('a Python adapter that knows only the protocol page', () => {
  let url, tool, tap, client;
  const element = (id, system = 'default/1') => tool.call('GET', `/systems/${system}/elements/${id}`);
  const command = (name, value) => tap.send('control', 'all', name, { ...scope, ...value });
  const publish = (text) => client.ask({ publish: text, queue: 'readings' });

  async function startClient(env) {
    const child = spawn(
      'python3',
      [fixture('wire_client.py'), 'field', `${tool.address}/metamodels/sensors/1`],
      {
        env: { PATH: pathWithPython(), EVENTSIM_BROKER_URL: url, ...env },
        stdio: ['pipe', 'pipe', 'inherit'],
      },
    );
    const done = once(child, 'close');
    const answers = [];
    createInterface({ input: child.stdout }).on('line', (line) => answers.push(JSON.parse(line)));
    client = {
      async ask(request) {
        child.stdin.write(`${JSON.stringify(request)}\n`);
        await eventually(() => answers.length > 0);
        return answers.shift();
      },
      stop() {
        child.kill();
        return done;
      },
    };
    await eventually(() => tap.all('Heartbeat').length > 0);
  }
  async function replyTo(name, value) {
    const find = () => tap.all('Reply').find((reply) => reply.command === value.id);
    await command(name, value);
    await eventually(() => find() !== undefined);
    return find();
  }

  beforeEach(async () => {
    url = await freshBroker();
    [tool, tap] = await Promise.all([startTool(url), wiretap(url)]);
    await tap.channel.assertQueue('readings');
    expect((await tool.call('POST', '/metamodels', sensors)).status).to.equal(201);
  });
  afterEach(async () => {
    await client?.stop();
    await tap.close();
    const metrics = await tool.metrics();
    expect((await tool.stop()).code).to.equal(0);
    expect(metrics).not.to.match(/^eventsim_dead_letters_total.* [1-9]/m);
  });

  it('is an instance for as long as it sends heartbeats', async () => {
    const instances = async () =>
      (await tool.call('GET', '/systems/farm.eu/1.0/elements?class=Machine')).body.items;
    await startClient({ EVENTSIM_SYSTEM: 'farm.eu', EVENTSIM_SYSTEM_VERSION: '1.0' });
    await eventually(async () => (await instances())?.length === 1 && tap.all('Heartbeat').length > 2);
    expect((await element(encodeURIComponent('@component/field'), 'farm.eu/1.0')).body.element).to.include({
      name: 'field',
      hasAdapter: true,
    });
    await client.stop();
    await eventually(async () => (await instances())?.length === 0);
  });

  it("puts an element of a user's metamodel once, however often it is sent", async () => {
    await startClient();
    const barn = sensor('barn', 10, { version: 7 });
    expect(await client.ask(barn)).to.deep.equal({ refusal: null, changed: 1 });
    expect(await client.ask(barn)).to.deep.equal({ refusal: null, changed: 0 });
    expect((await element('barn')).body.element).to.include({ battery: 10, measures: 'temperature' });
    await eventually(async () => /elements_in_violation{.*"battery >= 20"} 1/.test(await tool.metrics()));
    expect(await client.ask(sensor('barn', 80))).to.deep.equal({ refusal: null, changed: 1 });
    expect((await element('barn')).body.element.battery).to.equal(80);
  });

  it('is told why a mutation was refused', async () => {
    await startClient();
    await client.ask(sensor('barn', 50));
    const answer = await client.ask({
      class: 'Sensor',
      put: { id: 'shed', name: 'shed', battery: 50, gateway: 'barn' },
    });
    expect(answer.changed).to.equal(0);
    expect(answer.refusal).to.include('takes a Gateway and no Sensor');
    expect((await element('shed')).status).to.equal(404);
  });

  it('answers a flush of its own run, and refuses faults unless they are on', async () => {
    await startClient();
    await command('FlushCommand', { id: 'foreign', run: 'other', closing: false });
    expect(await replyTo('FlushCommand', { id: 'flush', closing: false })).to.include({
      incarnation: tap.all('Heartbeat')[0].incarnation,
      refusal: null,
      observed: 0,
    });
    expect((await replyTo('FaultCommand', drop())).refusal).to.include('EVENTSIM_FAULTS');
    expect(await publish('kept')).to.deep.equal({ dropped: false });
    expect(tap.all('Reply').map((reply) => reply.command)).to.deep.equal(['flush', 'drop#1']);
  });

  it('drops its publishes from a fault until that is healed, and for good', async () => {
    await startClient({ EVENTSIM_FAULTS: 'on' });
    await command('FaultCommand', drop({ id: 'drop#elsewhere', components: ['other'] }));
    expect((await replyTo('FaultCommand', drop({ id: 'drop#old', issuedAtMs: 0 }))).refusal).to.include(
      'lease',
    );
    expect((await replyTo('FaultCommand', drop({ id: 'delay#1', kind: 'delay' }))).refusal).to.include(
      'only drop',
    );
    await publish('before');
    expect((await replyTo('FaultCommand', drop())).refusal).to.equal(null);
    await publish('during');
    await command('HealCommand', { id: 'drop#1' });
    await command('FaultCommand', drop());
    // A heal has no reply, but commands are obeyed in order.
    await replyTo('FlushCommand', { id: 'flush', closing: false });
    await publish('after');
    const arrived = [];
    for (let message; (message = await tap.channel.get('readings', { noAck: true }));)
      arrived.push(message.content.toString());
    expect(arrived).to.deep.equal(['before', 'after']);
  });
});
