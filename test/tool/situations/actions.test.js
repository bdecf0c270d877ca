import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { CallQueue } from '#dist/tool/situations/live/calls/call-queue.js';
import { targetsOf } from '#dist/tool/situations/live/calls/targets.js';
import { freshBroker, withChannel } from '../../support/broker.js';
import { eventsim, eventually, orders, run } from '../../support/cli.js';
import { detect, jsonLines, ruleSet, startDetector } from '../../support/detect.js';
import { folderWith, linesOf } from '../../support/files.js';
import { freePort, isAlive } from '../../support/processes.js';
import { sink } from '../../support/stage.js';

const secret = 'hush-4711-hush';
const hostile = [
  '$(touch pwned)',
  '`touch pwned`',
  '\'"; touch pwned; "\'',
  'a\r\nx-injected: 1',
  '@127.0.0.1:1/../?x=#',
  '${HOOK_SECRET}',
  '-rf * ü😀',
];
const fileWith = (action, rest) => ({ rules: { hot: { by: 'host', where: 'cpu > 90', action, ...rest } } });
const hotOn = (hosts) => hosts.map((host, time) => ({ host, time, cpu: 95 }));

describe("a rule's action", () => {
  const stops = [];
  beforeEach(() => (process.env.HOOK_SECRET = secret));
  afterEach(async () => {
    for (const stop of stops.splice(0).toReversed()) await stop();
    delete process.env.HOOK_SECRET;
  });

  /** `statusOf` is given each request. If it gives undefined, the request waits for its `answer`. */
  async function startHook(statusOf = () => 200) {
    const requests = [];
    async function take(request, response) {
      const answer = (status) => response.writeHead(status, { location: '/elsewhere' }).end(secret);
      const own = { url: request.url, headers: request.headers, body: await json(request), answer };
      const status = statusOf(own, requests.push(own));
      if (status) answer(status);
    }
    const server = createServer((request, response) => void take(request, response));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    stops.push(() => server.close().closeAllConnections());
    const hosts = () => requests.map(({ body }) => body.key.host);
    return { url: `http://127.0.0.1:${server.address().port}`, requests, hosts };
  }

  /** Starts the calls for the situations in these events, with no detector process around them. */
  function callsFor(file, events) {
    const [folder, logged] = [folderWith(), []];
    const note = (details, message) => logged.push({ ...details, message });
    const queue = new CallQueue(targetsOf({ ...ruleSet(file), folder }), { warn: note, error: note });
    stops.push(() => queue.stop(0));
    queue.start(() => {});
    for (const situation of detect(file, events, 1e6)) queue.add(situation);
    const over = () =>
      eventually(() => queue.pending.length === 0).then(() => Object.fromEntries(queue.counts));
    return { queue, folder, logged, over, messages: () => logged.map(({ message }) => message) };
  }

  it('is a label, alone or as the name of a call', () => {
    const labels = ['scale out', 7, { name: 'page', command: 'true' }, { command: 'true' }].map(
      (action) => detect(fileWith(action), hotOn(['a']))[0].action,
    );
    expect(labels).to.deep.equal(['scale out', '7', 'page', undefined]);
  });

  for (const [action, problem] of [
    [{ name: 'page' }, 'Give one of webhook and command'],
    [{ command: 'true', headers: {} }, 'only be used together with webhook'],
    [{ command: 'true', env: { HOST: 'hots' } }, 'There is no "hots" here. Did you mean "host"?'],
    [{ command: 'true', on: 'end' }, 'they never end'],
    [{ webhook: 'file:///tmp' }, 'It must begin with http://'],
    [{ webhook: 'http://${host}/' }, 'variable host, which is not set'],
    [{ webhook: '${HOOK_SECRET}' }, 'is not an http:// or https:// URL'],
    [
      { webhook: 'http://127.0.0.1/', headers: { token: 'a\n${HOOK_SECRET}' } },
      'forbidden character in its header token',
    ],
  ])
    it(`is refused: ${problem}`, () => {
      expect(() => targetsOf(ruleSet(fileWith(action))))
        .to.throw(problem)
        .with.property('message')
        .not.include(secret);
    });

  describe('with a webhook', () => {
    it('puts hostile values into the body, and nowhere else', async () => {
      const hook = await startHook();
      const webhook = `${hook.url.replace('//', '//me:p%40ss@')}/\${HOOK_SECRET}`;
      const action = { webhook, headers: { token: 'is ${HOOK_SECRET}' }, body: { text: "'hot: ' + host" } };
      expect(await callsFor(fileWith(action), hotOn(hostile)).over()).to.deep.equal({
        'hot succeeded': hostile.length,
      });
      expect(hook.requests.map(({ body }) => body)).to.have.deep.members(
        hostile.map((host) => ({ text: `hot: ${host}` })),
      );
      for (const { url, headers } of hook.requests)
        expect({ url, ...headers })
          .to.include({ url: `/${secret}`, token: `is ${secret}`, authorization: `Basic ${btoa('me:p@ss')}` })
          .and.not.have.property('x-injected');
    });

    it('tries again under the same key, and keeps the end behind its begin', async () => {
      const hook = await startHook((_, number) => (number === 1 ? 503 : 204));
      const calls = callsFor(
        fileWith({ webhook: hook.url, on: ['begin', 'end'] }, { lasts: '1s' }),
        hotOn(['a']),
      );
      expect(await calls.over()).to.deep.equal({ 'hot succeeded': 2 });
      expect(hook.requests.map(({ headers }) => headers['idempotency-key'])).to.deep.equal(
        ['begin', 'begin', 'end'].map((phase) => `${hook.requests[0].body.id}-${phase}`),
      );
    });

    it('gives up after its retries, and at once on a refusal or a redirect', async () => {
      const hook = await startHook(({ body }) => body.key.host);
      const calls = callsFor(fileWith({ webhook: hook.url, retries: 1 }), hotOn([500, 404, 307]));
      expect(await calls.over()).to.deep.equal({ 'hot failed': 3 });
      expect(hook.hosts()).to.have.members([500, 500, 404, 307]);
      expect(calls.messages()).to.include('the action has failed: it answered 404');
    });

    it('says that it timed out or found nobody, and quotes no secret', async () => {
      const [silent, closed] = [(await startHook(() => {})).url, `http://127.0.0.1:${await freePort()}`];
      for (const [url, timeout, reason] of [
        [silent, '50ms', 'it took more than 0.05 s'],
        [closed, '1min', 'the request failed: ECONNREFUSED'],
      ]) {
        const calls = callsFor(
          fileWith({ webhook: `${url}/\${HOOK_SECRET}`, timeout, retries: 0 }),
          hotOn(['a']),
        );
        await calls.over();
        expect(calls.messages()).to.deep.equal([`the action has failed: ${reason}`]);
      }
    });

    it('makes four calls at a time, drops what exceeds the backlog, and holds up no other rule', async () => {
      const hook = await startHook(({ body }) => (body.situation === 'other' ? 200 : undefined));
      const file = fileWith({ webhook: hook.url, timeout: '1h' });
      file.rules.other = { by: 'host', where: 'host == 10004', action: { webhook: hook.url } };
      const { queue, logged } = callsFor(file, hotOn(Array.from({ length: 10_005 }, (_, n) => n)));
      await eventually(() => hook.requests.length >= 5 && queue.pendingOf('other') === 0);
      expect(hook.hosts()).to.have.members([0, 1, 2, 3, 10_004]);
      expect(Object.fromEntries(queue.counts)).to.deep.equal({ 'hot dropped': 5, 'other succeeded': 1 });
      expect(logged[0].message).to.include('dropped');
      hook.requests.find(({ body }) => body.key.host === 0).answer(200);
      await eventually(() => hook.hosts().includes(4));
    });
  });

  describe('with a command', () => {
    it('gives hostile values as data', async () => {
      const command = 'printf %s "$HOST" > "$ID.txt"; cat > "$ID.json"; echo $HOST';
      const { folder, over } = callsFor(
        fileWith({ command, env: { HOST: 'host', ID: 'id' } }),
        hotOn(hostile),
      );
      expect(await over()).to.deep.equal({ 'hot succeeded': hostile.length });
      const read = (ending) =>
        readdirSync(folder)
          .filter((name) => name.endsWith(ending))
          .map((name) => readFileSync(join(folder, name), 'utf8'));
      expect(read('.txt')).to.have.members(hostile);
      expect(read('.json').map((text) => JSON.parse(text).key.host)).to.have.members(hostile);
      expect(existsSync(join(folder, 'pwned'))).to.equal(false);
    });

    it('is not run with a value that is missing, or that no environment can hold', async () => {
      const events = [{ note: 'a\0b' }, { note: 'x'.repeat(2 ** 20 - 100) }, {}].map((own, host) => ({
        ...own,
        host,
        cpu: 95,
        time: 0,
      }));
      const action = { command: 'touch ran', env: { NOTE: 'note' }, retries: 3 };
      const { folder, over, logged } = callsFor(fileWith(action, { values: { note: 'note' } }), events);
      expect([await over(), logged.length, readdirSync(folder)]).to.deep.equal([{ 'hot failed': 3 }, 3, []]);
    });

    it("logs why it failed, with the webhooks' secrets masked", async () => {
      const file = fileWith({ command: 'printf "no %s%0480d%s" $HOOK_SECRET 0 $HOOK_SECRET >&2; exit 3' });
      file.rules.never = { where: 'false', action: { webhook: 'http://127.0.0.1/${HOOK_SECRET}' } };
      const calls = callsFor(file, hotOn(['a']));
      await calls.over();
      expect(calls.messages().join()).to.match(
        /^the action has failed: it exited with 3: no \*{14}0{480}\*{3}$/,
      );
    });

    it('leaves no process behind when it exits', async () => {
      const { folder, over } = callsFor(fileWith({ command: 'sleep 600 & echo $! > pid' }), hotOn(['a']));
      expect(await over()).to.deep.equal({ 'hot succeeded': 1 });
      await eventually(() => !isAlive(Number(linesOf(join(folder, 'pid'))[0])));
    });

    it('is ended at its timeout', async () => {
      const calls = callsFor(fileWith({ command: 'trap "" TERM; sleep 600', timeout: '50ms' }), hotOn(['a']));
      await calls.over();
      expect(calls.messages()).to.deep.equal(['the action has failed: it took more than 0.05 s']);
    });

    it('is ended by a stop, and stays pending', async () => {
      const { queue, folder } = callsFor(
        fileWith({ command: 'sleep 600 & echo $! > pid; wait' }),
        hotOn(['a']),
      );
      await eventually(() => linesOf(join(folder, 'pid')).length > 0);
      await queue.stop(0);
      await eventually(() => !isAlive(Number(linesOf(join(folder, 'pid'))[0])));
      expect([queue.pending.length, queue.counts.size]).to.deep.equal([1, 0]);
    });
  });

  describe('in a live detector', () => {
    const inputs = { readings: { exchange: 'readings' } };
    let url;
    beforeEach(async () => (url = await freshBroker()));
    async function start(file, cwd) {
      const detector = await startDetector(
        { inputs, ...file },
        { args: ['--broker', url, '--metrics-port', '0'], cwd },
      );
      stops.push(() => detector.stop('SIGKILL'));
      const counts = async (result, count) =>
        (await (await fetch(new URL('/metrics', detector.metrics))).text()).includes(
          `calls_total{rules="rules",situation="hot",result="${result}"} ${count}\n`,
        );
      return { ...detector, counts };
    }
    const send = (...hosts) =>
      withChannel(url, (channel) => {
        for (const host of hosts)
          channel.publish('readings', '', Buffer.from(JSON.stringify({ host, cpu: 95 })));
        return channel.waitForConfirms();
      });

    it('repeats after a kill only the call that was not over, and stores no secret', async () => {
      let isStuck = true;
      const hook = await startHook(
        ({ body }) =>
          ({ stuck: isStuck ? undefined : 200, refused: 403, done: 200, last: 200 })[body.key.host],
      );
      const file = fileWith({
        webhook: `${hook.url}/\${HOOK_SECRET}`,
        headers: { token: '${HOOK_SECRET}' },
        timeout: '1h',
      });
      const stuck = () => hook.requests.filter(({ body }) => body.key.host === 'stuck');
      const first = await start(file);
      await send('done', 'refused', 'stuck');
      await eventually(
        async () => stuck().length === 1 && (await first.counts('succeeded', 1)) && first.counts('failed', 1),
      );
      await first.stop('SIGKILL');

      // The second detector finds the call by replaying the log, and the third finds it in a checkpoint.
      const second = await start(file, first.cwd);
      await eventually(() => stuck().length === 2);
      const state = join(first.cwd, 'data/detectors/rules');
      const stored = readdirSync(state, { withFileTypes: true })
        .filter((each) => each.isFile())
        .map(({ name }) => readFileSync(join(state, name), 'latin1'))
        .join();
      await second.stop('SIGKILL');
      isStuck = false;
      const third = await start(file, first.cwd);
      await send('last');
      await eventually(() => third.counts('succeeded', 2));
      await third.stop();

      expect(hook.hosts()).to.have.members(['done', 'refused', 'stuck', 'stuck', 'stuck', 'last']);
      expect(new Set(stuck().map(({ headers }) => headers['idempotency-key'])).size).to.equal(1);
      expect(stored + JSON.stringify([first, second, third].map(({ output }) => output)))
        .to.include('stuck')
        .and.not.include(secret);
    });

    it('takes a new action on a reload, and its command dies with it', async () => {
      const { cwd, stop, output } = await start(fileWith('only a label'));
      writeFileSync(
        join(cwd, 'rules.yaml'),
        stringify({ inputs, ...fileWith({ command: 'sleep 600 & echo $$ > pid; echo $! >> pid; wait' }) }),
      );
      await eventually(() => output.stderr.includes('reloaded'));
      await send('a');
      await eventually(() => linesOf(join(cwd, 'pid')).length === 2);
      await stop('SIGKILL');
      await eventually(() => !linesOf(join(cwd, 'pid')).map(Number).some(isAlive));
    });
  });

  it('calls nothing over a file, under test or in a run, and needs no secret there', async () => {
    const marker = join(folderWith(), 'called');
    const rules = {
      any: { action: { command: `touch "${marker}"` } },
      also: { action: { webhook: '${UNSET_HOOK}' } },
    };
    const cwd = folderWith({
      'rules.yaml': stringify({ rules }),
      'events.jsonl': '{"time":1}\n',
      'tests.yaml': stringify({
        tests: [
          {
            name: 'both',
            events: [{ at: '1s', event: {} }],
            expect: [{ situation: 'any' }, { situation: 'also' }],
          },
        ],
      }),
    });
    const { stdout, stderr } = await eventsim(['detect', 'rules.yaml', '--input', 'events.jsonl'], { cwd });
    expect(jsonLines(stdout)).to.have.length(2);
    expect(stderr).to.include('only a live detector calls them');
    expect((await eventsim(['detect', 'rules.yaml', '--test', 'tests.yaml'], { cwd })).code).to.equal(0);

    const { report } = await run(
      {
        components: { sink: sink({ from: 'in', binds: [['in', 'shop', 'order']] }) },
        workload: orders(3, { to: { exchange: 'shop', routingKey: 'order' } }),
        lifecycle: { key: 'body.id', endsAt: ['sink'] },
        situations: 'rules.yaml',
      },
      {
        files: {
          'rules.yaml': stringify({ inputs: { orders: { exchange: 'shop', topic: 'order' } }, rules }),
        },
      },
    );
    expect([report.situations.any.count, existsSync(marker)]).to.deep.equal([3, false]);
  });
});
