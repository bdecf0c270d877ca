// The fixtures are what release 1 wrote. Every later release must open them, so they are never written again.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { crc32, gunzipSync } from 'node:zlib';
import { expect } from 'chai';
import { loadSettings } from '#dist/runtime/settings.js';
import { declareStateStream } from '#dist/tool/durable/state-stream.js';
import { freshBroker, withChannel } from '../support/broker.js';
import { eventsim, eventually } from '../support/cli.js';
import { jsonLines, startDetector } from '../support/detect.js';
import { fixture, folderWith } from '../support/files.js';
import { rulesWith } from '../support/story.js';
import { startTool } from '../support/tool.js';
import { scope, wiretap } from '../support/wire.js';

const stored = (name) => fixture(`release-1/${name}`);
const filesIn = (folder) => readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]);
const refusedTool = (url, dataDir = folderWith()) =>
  eventsim(['tool', '--broker', url, '--port', '0', '--data-dir', dataDir], { timeout: 15_000 });

describe('what release 1 stored', () => {
  const started = [];
  const kept = (running) => started[started.push(running) - 1];
  let url;
  beforeEach(async () => (url = await freshBroker()));
  afterEach(() => Promise.all(started.splice(0).map((each) => each.stop())));

  describe("the Tool's state", () => {
    const stream = 'eventsim.tool.state';
    /** A whole stream: a claim, entries, a checkpoint, and more entries. */
    const messages = jsonLines(gunzipSync(readFileSync(stored('tool-state/stream.jsonl.gz'))).toString());
    const append = (all) =>
      withChannel(url, async (channel) => {
        await declareStateStream(channel, stream, loadSettings().stateBytes);
        for (const { headers, body } of all)
          channel.sendToQueue(stream, Buffer.from(body, 'base64'), { headers });
        await channel.waitForConfirms();
      });

    it('opens with its elements, instances and counts, and its open lifecycles can still be judged', async () => {
      await append(messages);
      const tool = kept(await startTool(url, { env: { EVENTSIM_RETENTION: '1s' } }));
      const system = async () => (await tool.call('GET', '/snapshot')).body.systems[0];
      const elementsOf = async (name) =>
        (await tool.call('GET', `/systems/default/1/elements?class=${name}`)).body.items.map(
          ({ element }) => element,
        );

      const { instances, channels, lifecycles } = await system();
      expect(instances).to.have.length(1);
      expect(instances[0]).to.deep.include({ name: 'sink-1', consumes: ['in'], state: { mode: 'calm' } });
      expect(channels).to.deep.equal([{ from: 'workload', to: 'sink', queue: 'in' }]);
      expect(lifecycles).to.include({ emitted: 6, succeeded: 4, lost: 1, unknown: 1 });
      expect(await tool.metrics())
        .to.match(/^eventsim_open_lifecycles{.*} 3$/m)
        .and.match(/^eventsim_observations_total{.*"sink",kind="received"} 6$/m);
      expect((await elementsOf('Note')).map(({ id, text }) => [id, text])).to.deep.equal([
        ['kept', 'in the checkpoint'],
        ['blank', ''],
        ['later', 'after the checkpoint'],
      ]);
      expect((await elementsOf('Violation')).map(({ element }) => element)).to.deep.equal(['blank']);

      const put = [{ $class: 'Note', id: 'gone', text: 'from before its removal' }];
      const repeat = await tool.call('POST', '/systems/default/1/mutations', {
        metamodel: 'notes',
        put,
        version: 1,
      });
      expect(repeat.body).to.deep.equal({ changed: 0 });

      const wire = await wiretap(url);
      await wire.send('mutations', 'rules', 'Rules', { ...scope, ...rulesWith({ withinMs: 1000 }) });
      await wire.close();
      await eventually(async () => /^eventsim_open_lifecycles{.*} 0$/m.test(await tool.metrics()));
      expect((await system()).lifecycles).to.include({ emitted: 6, succeeded: 4, lost: 2, unknown: 0 });
    });

    it('is refused once a newer release has added to it, and nothing is appended', async () => {
      const newer = { headers: { ...messages[0].headers, format: 2 }, body: '' };
      await append([...messages, newer]);
      const { code, stderr } = await refusedTool(url);
      expect(stderr).to.include(
        `the Tool's state in the stream ${stream}: it has format 2, and this release reads format 1`,
      );
      expect(code).to.equal(2);

      await append([{ headers: { format: 'the end' }, body: '' }]);
      const formats = [];
      await withChannel(url, async (channel) => {
        await channel.prefetch(100);
        await channel.consume(stream, ({ properties }) => formats.push(properties.headers.format), {
          arguments: { 'x-stream-offset': 'first' },
        });
        await eventually(() => formats.includes('the end'));
      });
      expect(formats).to.deep.equal([...messages.map(() => 1), 2, 'the end']);
    });
  });

  describe('the metamodels', () => {
    let dataDir;
    beforeEach(() =>
      cpSync(stored('metamodels'), join((dataDir = folderWith()), 'metamodels'), { recursive: true }),
    );

    it('open with their versions, bases, defaults and constraints', async () => {
      const tool = kept(await startTool(url, { dataDir }));
      const { items } = (await tool.call('GET', '/metamodels')).body;
      expect(items.map(({ name, version }) => `${name}@${version}`)).to.include.members([
        'boards@1',
        'notes@1',
        'notes@2',
      ]);
      const { source } = (await tool.call('GET', '/metamodels/boards/1')).body;
      expect(source).to.include('extends: notes@2');
      expect((await tool.call('POST', '/metamodels', source)).body.isNew).to.equal(false);

      const pin = { $class: 'Pin', id: 'pin', text: '', colour: 'red' };
      const put = [{ $class: 'Board', id: 'board', pins: [pin] }];
      await tool.call('POST', '/systems/office/1/mutations', { metamodel: 'boards', put });
      const elements = (await tool.call('GET', '/systems/office/1/elements')).body.items.map(
        ({ element }) => element,
      );
      expect(elements).to.deep.include({ ...pin, stars: 3, board: 'board' });
      expect(elements.at(-1)).to.include({ $class: 'Violation', element: 'pin', expression: "text != ''" });
    });

    it('are refused if one has a newer format, and stay as they are', async () => {
      const folder = join(dataDir, 'metamodels');
      const path = join(folder, 'notes@2.json');
      writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), format: 2 }));
      const before = filesIn(folder);
      const { code, stderr } = await refusedTool(url, dataDir);
      expect(stderr).to.include(`stored metamodel ${path}: it has format 2, and this release reads format 1`);
      expect(code).to.equal(2);
      expect(filesIn(folder)).to.deep.equal(before);
    });
  });

  describe("a detector's state", () => {
    const minute = (number) => Date.UTC(2020, 0, 1, 0, number);
    const state = join('data', 'detectors', 'plant');
    let cwd;
    beforeEach(() => {
      cwd = folderWith({ 'rules.yaml': readFileSync(stored('detector-state/rules.yaml')) });
      cpSync(stored('detector-state/plant'), join(cwd, state), { recursive: true });
    });

    // The checkpoint has a at 95 and 97, and b at 50 waiting for the watermark. The entries have b at 70.
    it('opens with its windows, matches, waiting events and begun situations', async () => {
      const detector = kept(await startDetector('', { args: ['--broker', url], cwd }));
      await withChannel(url, (channel) => {
        for (const event of [
          { time: minute(20), host: 'a', cpu: 3 },
          { time: minute(90), host: 'c', cpu: 1 },
        ])
          channel.publish('readings', '', Buffer.from(JSON.stringify(event)));
        return channel.waitForConfirms();
      });
      await eventually(() => detector.found().length >= 5);
      expect(
        detector
          .found()
          .map(({ situation, phase, start, key, values }) => [situation, phase, start, key, values]),
      ).to.deep.equal([
        ['hot', 'end', minute(0), { host: 'a' }, { count: 2 }],
        ['trend', 'begin', minute(20), {}, { first: 95, mean: 63 }],
        ['cooled', 'whole', minute(0), { host: 'a' }, { from: 95 }],
        ['hourly', 'whole', minute(0), { host: 'a' }, { count: 3, sum: 195, median: 95, levels: 3 }],
        ['hourly', 'whole', minute(0), { host: 'b' }, { count: 2, sum: 120, median: 50, levels: 2 }],
      ]);
    });

    it('is refused with a newer format, and stays as it is', async () => {
      const path = join(cwd, state, 'checkpoint');
      const body = serialize({ ...deserialize(readFileSync(path).subarray(8)), format: 2 });
      const head = Buffer.alloc(8);
      head.writeUInt32LE(body.length);
      head.writeUInt32LE(crc32(body), 4);
      writeFileSync(path, Buffer.concat([head, body]));
      const before = filesIn(join(cwd, state));
      const { code, stderr } = await eventsim(
        ['detect', 'rules.yaml', '--data-dir', 'data', '--broker', url],
        {
          cwd,
          timeout: 15_000,
        },
      );
      expect(stderr).to.match(
        /the detector's state in .*plant: it has format 2, and this release reads format 1/,
      );
      expect(code).to.equal(2);
      expect(filesIn(join(cwd, state))).to.deep.equal(before);
    });
  });
});
