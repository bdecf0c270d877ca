import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { eventsim } from '../../support/cli.js';
import { detect, detectorFor, jsonLines, ruleSet } from '../../support/detect.js';
import { folderWith, linesOf, root } from '../../support/files.js';

const example = (name) => join(root, 'sut-example/situations', name);
const story = (found, name) =>
  found.filter(({ situation }) => situation === name).map(({ phase, time }) => `${phase} ${time}`);
const ndjson = (events) => events.map((event) => `${JSON.stringify(event)}\n`).join('');
const squidLine = (time, client, url, elapsed = 10) =>
  `${time.toFixed(3)} ${elapsed} ${client} TCP_MISS/200 99 GET ${url} - HIER_DIRECT/192.0.2.9 text/html\n`;

async function inFile(rules, files, ...args) {
  const cwd = folderWith({ 'rules.yaml': rules, ...files });
  const result = await eventsim(['detect', 'rules.yaml', '--input', Object.keys(files)[0], ...args], { cwd });
  return { ...result, cwd, found: jsonLines(result.stdout) };
}

describe('situations', () => {
  const rules = {
    hot: { by: 'host', window: { holds: 'cpu > 90' } },
    deploying: { where: 'deploy == true', lasts: '10ms' },
  };

  it('compose by and and not, where one with no key bears on every key', () => {
    const events = [
      { time: 1, host: 'a', cpu: 95 },
      { time: 5, deploy: true },
      { time: 30, host: 'a', cpu: 5 },
    ];
    const found = detect({ rules: { ...rules, alarm: { when: 'hot && !deploying' } } }, events, 99);
    expect(story(found, 'alarm')).to.deep.equal(['begin 1', 'end 5', 'begin 15', 'end 30']);
    const [begin, end] = found.filter(({ situation }) => situation === 'alarm');
    expect([end.id, end.key]).to.deep.equal([begin.id, { host: 'a' }]);
  });

  it('do not flap when an event takes the place of one that leaves', () => {
    const events = [0, 5, 10, 15, 20].map((time) => ({ time }));
    expect(
      story(
        detect({ rules: { own: { window: { sliding: '10ms' }, having: 'count >= 2' } } }, events, 99),
        'own',
      ),
    ).to.deep.equal(['begin 5', 'end 25']);
  });

  it('stop holding at an event that disproves them with a field missing', () => {
    const events = [
      { time: 0, a: 9, b: 9 },
      { time: 5, b: 0 },
    ];
    expect(
      detect({ rules: { own: { window: { holds: 'a > 1 && b > 1', for: '9ms' } } } }, events, 99),
    ).to.deep.equal([]);
  });

  it('wait as long as a step says', () => {
    const events = [
      { time: 0, n: 1 },
      { time: 7.2e6, n: 2 },
    ];
    expect(
      detect({ rules: { own: { pattern: ['n == 1', { where: 'n == 2', within: '24h' }] } } }, events),
    ).to.have.length(1);
  });

  it('say when a value has the wrong type, but not when it is missing', () => {
    const { detector, feed } = detectorFor({ rules: { own: { where: 'cpu > 90 || x.y > 1' } } });
    feed([{ time: 0, cpu: 5, x: { y: 0 } }, { time: 1 }, { time: 2, cpu: null, x: {} }]);
    expect(detector.shortfalls).to.deep.equal([]);
    feed([{ time: 3, cpu: '99', x: { y: 0 } }]);
    expect(detector.shortfalls.join()).to.include('could not be evaluated for 1 event');
  });

  it('fire what was due when a run ends, though the watermark is behind', () => {
    const { detector, feed, found } = detectorFor({
      detection: 'guaranteed',
      rules: { own: { pattern: ['true', { not: 'false', within: '2s' }] } },
    });
    feed([{ time: 100 }]);
    detector.finishAt(3000);
    expect(story(found, 'own')).to.deep.equal(['whole 2100']);
  });

  it('relate once both are over', () => {
    const events = [
      { time: 1, cpu: 95 },
      { time: 5, deploy: true },
      { time: 30, cpu: 5 },
    ];
    const related = (is) =>
      story(
        detect(
          {
            rules: {
              ...rules,
              hot: { window: rules.hot.window },
              own: { relation: { a: 'deploying', is, b: 'hot' } },
            },
          },
          events,
          99,
        ),
        'own',
      );
    expect([related('during'), related(['overlaps', 'contains'])]).to.deep.equal([['whole 30'], []]);
  });

  it('follow causes through events that match nothing', () => {
    const events = [
      { id: 1, kind: 'order' },
      { id: 2, kind: 'order' },
      { id: 3, kind: 'bill', by: [2] },
      { id: 4, kind: 'refund', by: [3] },
    ].map((event, time) => ({ ...event, time }));
    const pattern = [
      { as: 'order', where: "kind == 'order'" },
      { where: "kind == 'refund'", causedBy: 'order' },
    ];
    const found = detect(
      { inputs: { events: { id: 'id', causes: 'by' } }, rules: { own: { pattern } } },
      events,
    );
    expect(found.map(({ causes }) => causes.map(({ id }) => id))).to.deep.equal([['2', '4']]);
  });

  it('keep the state of unchanged rules through a reload, and end those of a rule that is gone', () => {
    const count = { window: { tumbling: '100ms' } };
    const first = detectorFor({ rules: { kept: count, changed: count, hot: rules.hot } });
    first.feed([{ time: 1, host: 'a', cpu: 99 }, { time: 2 }]);
    const { feed, found } = detectorFor(
      { rules: { kept: count, changed: { ...count, where: 'true' } } },
      first.detector.state,
    );
    feed([{ time: 3 }, { time: 100 }]);
    expect(
      found.map(({ situation, phase, values }) =>
        phase === 'end' ? situation : `${situation} ${values.count}`,
      ),
    ).to.deep.equal(['hot', 'kept 3', 'changed 1']);
  });

  it('stay within their limits, and say so', () => {
    const { detector, feed } = detectorFor({
      limits: { keys: 50, events: 200, matches: 20 },
      rules: {
        keyed: { by: 'n', window: { sliding: '1h' } },
        long: { window: { sliding: '1h' } },
        forks: { pattern: ['true', { times: '1..999', take: 'any' }, 'false'] },
      },
    });
    feed(Array.from({ length: 500 }, (_, n) => ({ n, time: n })));
    expect([...detector.overflows.keys()]).to.have.members(['keyed keys', 'long events', 'forks matches']);
    for (const { state } of detector.engine.rules)
      expect([state.groups.byName.size <= 50, state.heldInAll <= 200]).to.deep.equal([true, true]);
  });

  for (const [rule, message] of [
    [{ where: 'cpu >' }, /rules.yaml:3.*where/],
    [{ from: 'event' }, /rules.yaml:3.*no input.*events/],
    [{ window: { tumbling: '1s', length: 3 } }, /Give one of/],
    [{ window: { tumbling: '1s' }, having: 'cuont > 1' }, /rules.yaml:5.*cuont.*count/],
    [{ window: { tumbling: '1s' }, values: { x: 'sum(a) / count()' } }, /a value of its own/],
    [{ pattern: ['a > 1', { not: 'b > 1' }] }, /rules.yaml:5.*within/],
    [{ by: ['src.ip', 'dst.ip'] }, /same name/],
    [{ when: 'own' }, /no rule.*above/],
  ])
    it(`refuse ${JSON.stringify(rule)}`, () =>
      void expect(() => ruleSet({ rules: { own: rule } })).to.throw(message));
});

describe('eventsim detect, on files', () => {
  const sums = 'rules:\n  sums: { by: host, window: { tumbling: 1s }, values: { sum: sum(cpu) } }\n';
  const brief = ({ found }) => found.map(({ key, values }) => [key.host, values.sum]);

  it('skips a malformed line and names it, and routes a late one', async () => {
    const text = `${ndjson([{ time: 9000, host: 'a', cpu: 1 }])}{"time":\n\n[1]\n${ndjson([
      { time: 1, host: 'a', cpu: 7 },
      { time: 9001, host: 'a', cpu: 2 },
    ])}`;
    const result = await inFile(sums, { 'in.json': text }, '--late', 'late.txt');
    expect([result.code, brief(result)]).to.deep.equal([0, [['a', 3]]]);
    expect(result.stderr).to.match(
      /in.json:2: skipped.*\nin.json:4: skipped.*\n2 lines could not be read.\n1 event came more than 5 s late/,
    );
    expect(linesOf(join(result.cwd, 'late.txt'))).to.deep.equal(['{"time":1,"host":"a","cpu":7}']);
  });

  it('skips an id that is none, deep nesting, a missing time and one far ahead', async () => {
    const good = { time: 1, host: 'a', cpu: 1 };
    const deep = `{"time":1,"x":${'['.repeat(20_000)}${']'.repeat(20_000)}}\n`;
    const text =
      ndjson([
        good,
        { ...good, id: { toString: 1 } },
        { ...good, time: undefined },
        { ...good, time: 4e12 },
        good,
      ]) + deep;
    const result = await inFile(`inputs: { own: { id: id } }\n${sums}`, { 'in.json': text });
    expect([brief(result), result.stderr.match(/:\d: skipped/g).length]).to.deep.equal([[['a', 2]], 4]);
  });

  it('does not write late events over its input', async () => {
    const { code, cwd } = await inFile(sums, { 'in.json': '{}\n' }, '--late', './in.json');
    expect([code, linesOf(join(cwd, 'in.json'))]).to.deep.equal([2, ['{}']]);
  });

  it('fails on a file in which nothing parses', async () => {
    const { code, stderr } = await inFile(sums, { 'in.json': 'a b c\n' });
    expect([code, stderr.includes('no event that could be read as json')]).to.deep.equal([2, true]);
  });

  it('reads a spreadsheet as it reads JSON, and keeps every digit of a key', async () => {
    const csv =
      '\uFEFFtime;host;cpu\r\n2020-01-01 10:00:00;007;1,5\r\n\r\n2020-01-01T10:00:00.5Z;007;2,25\r\n2020-01-01T11:00:00.7+01:00;007;\r\n';
    expect(brief(await inFile(sums, { 'my data.csv': csv }))).to.deep.equal([['007', 3.75]]);
    const { stdout } = await inFile(sums, {
      'in.json': ['1', '2'].map((last) => `{"time":1,"host":123456789012345678${last},"cpu":1}\n`).join(''),
    });
    expect(stdout.match(/"key":{"host":"?\d+/g).map((text) => text.slice(-19))).to.deep.equal([
      '1234567890123456781',
      '1234567890123456782',
    ]);
  });

  it('is not hung by a regular expression, a leap in time or a line with no end', async () => {
    const rules =
      'rules:\n  evil: { where: "text.matches(\'^(a+)+$\')" }\n  hop: { window: { sliding: 2ms, every: 1ms }, having: "false" }\n';
    const text =
      ndjson([
        { time: 1, text: `${'a'.repeat(5000)}!` },
        { time: 1.5e12, text: 'aaa' },
      ]) + 'x'.repeat(2e7);
    const { found, stderr } = await inFile(rules, { 'in.json': text });
    expect(story(found, 'evil')).to.deep.equal(['whole 1500000000000']);
    expect(stderr).to.include('in.json:3: skipped: it is longer than');
  });

  it('runs the shipped Squid, hosts and load rules', async () => {
    const run = async (name, text) =>
      (await inFile(readFileSync(example(name)), { 'in.log': text })).found.map(
        ({ situation, key, values }) => ({ situation, ...key, ...values }),
      );
    const requests = Array.from({ length: 121 }, (_, n) =>
      squidLine(100 + n / 100, n < 101 ? 'busy' : 'calm', `http://example.org/${n < 21 ? 'top' : n}`, n),
    );
    expect(await run('squid.yaml', requests.join(''))).to.deep.equal([
      { situation: 'busyClient', client: 'busy', count: 101 },
      { situation: 'busyServer', server: '192.0.2.9', count: 121 },
      { situation: 'popularUrl', url: 'http://example.org/top', count: 21 },
      { situation: 'requestCount', count: 121 },
      { situation: 'responseTime', meanMs: 60 },
    ]);
    expect(
      await run(
        'hosts.yaml',
        'netdata.a.system.cpu.user 30 90\nnetdata.a.system.cpu.idle 60 90\nnetdata.a.system.cpu.user 10 91\nnetdata.b.disk.io 5 91\n',
      ),
    ).to.deep.equal([
      { situation: 'hostCount', hosts: 2 },
      { situation: 'meanCpu', cpu: 20 },
      { situation: 'cpuByHost', host: 'a', meanIdle: 60, highestUser: 30 },
    ]);
    expect(
      await run(
        'load.yaml',
        ndjson([
          { time: 1, event: { cpu: 45, memory: 37 } },
          { time: 2, event: { cpu: 55 } },
        ]),
      ),
    ).to.deep.equal([
      { situation: 'cpu', mean: 50, count: 2 },
      { situation: 'memory', mean: 37, count: 1 },
    ]);
  });

  it('tests rules, and fails a test with its line', async () => {
    const test = (path) => eventsim(['detect', example('temporal.yaml'), '--test', path]);
    expect((await test(example('temporal.test.yaml'))).code).to.equal(0);
    const wrong = readFileSync(example('temporal.test.yaml'), 'utf8').replace('second: 98', 'second: 96');
    const { code, stdout } = await test(join(folderWith({ 'wrong.yaml': wrong }), 'wrong.yaml'));
    expect(code).to.equal(1);
    expect(stdout).to.match(/wrong.yaml:11.*expected.*96.*got.*98/);
  });
});
