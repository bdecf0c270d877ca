import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { graphiteReader } from '#dist/tool/situations/formats/graphite.js';
import { readSquid } from '#dist/tool/situations/formats/squid.js';
import { detect } from '../../support/detect.js';
import { outsideData } from '../../support/files.js';

const read = (test, name) => JSON.parse(readFileSync(outsideData(test, name), 'utf8'));

const a = { as: 'a', where: "stream == 'A' && price > 20" };
const dearer = "stream == 'B' && price > a.price";
const branches = [
  { as: 'x', where: dearer },
  { as: 'y', where: "stream == 'B' && symbol == 'IBM'" },
];
const named = (name, rest) => ({ where: `name == '${name}'`, ...rest });
const symbols = { a_symbol: 'a.symbol', b_symbol: 'b.symbol' };
const tumbling = (size) => ({ tumbling: size, align: 'first' });

const rules = {
  'tumbling-avg-count': { window: tumbling('10s'), values: { avg: 'mean(cpu)', count: 'count()' } },
  'tumbling-boundary': { window: tumbling('1s') },
  'sliding-time-boundary': { window: { sliding: '2s' } },
  'sliding-length': {
    window: { length: 4 },
    values: { count: 'count()', oldest: 'first(volume)', enter: 'last(volume)' },
  },
  'tumbling-group-by': {
    window: tumbling('1s'),
    by: 'symbol',
    values: { volume: 'sum(volume)', price: 'mean(price)' },
  },
  'every-followed-by': { pattern: [a, { as: 'b', where: dearer }], values: symbols },
  'logical-or': { pattern: [a, { anyOf: branches }], values: { a_symbol: 'a.symbol', x_symbol: 'x.symbol' } },
  'logical-and': {
    pattern: [a, { allOf: branches }],
    values: { a_symbol: 'a.symbol', x_price: 'x.price', y_price: 'y.price' },
  },
  'absence-cancelled': { pattern: [a, { not: dearer, within: '1s' }], values: { a_symbol: 'a.symbol' } },
  'strict-sequence': { pattern: [a, { as: 'b', where: dearer, take: 'next' }], values: symbols },
  'skip-none': { pattern: [named('a', { times: 3 })] },
  'skip-past-last': { pattern: [named('a', { times: 3 })], overlap: 'skip' },
  'not-followed-by': { pattern: [named('a'), { not: named('b') }, named('c', { take: 'any' }), named('d')] },
};

const run = ({ id, events, observe_until: until }) =>
  detect({ inputs: { events: { time: 't' } }, rules: { own: rules[id] } }, events, until ?? events.at(-1).t);

describe("Siddhi's and Flink's test cases", () => {
  let cases;
  before(function () {
    cases = Object.fromEntries(read(this, 'cep-cases.json').cases.map((each) => [each.id, each]));
    expect(cases).to.have.keys(Object.keys(rules));
  });

  for (const id of Object.keys(rules).filter((each) => !each.startsWith('sliding'))) {
    it(id, () => {
      const [found, { count, outputs, matches }] = [run(cases[id]), cases[id].expected];
      expect(found).to.have.length(count);
      if (outputs) expect(found.map(({ values }) => values)).to.deep.equal(outputs);
      if (matches)
        expect(found.map(({ causes }) => causes.map(({ event }) => event.id))).to.have.deep.members(matches);
    });
  }

  // Siddhi reports the events that leave a window, and we report those that it holds. One can be worked out from
  // the other.
  it('sliding-time-boundary', () => {
    const { entered, left } = cases['sliding-time-boundary'].expected;
    expect(run(cases['sliding-time-boundary']).at(-1).values.count).to.equal(entered - left);
  });

  it('sliding-length', () => {
    const moves = run(cases['sliding-length']).flatMap(({ values: { oldest, enter } }, index, all) => {
      const before = all[index - 1]?.values.oldest ?? oldest;
      return before === oldest ? [{ enter }] : [{ leave: before }, { enter }];
    });
    expect(moves).to.deep.equal(cases['sliding-length'].expected.outputs);
  });

  it('gives what the notes of two cases say of their variants', () => {
    const absence = cases['absence-cancelled'];
    const found = run({ ...absence, events: absence.events.slice(0, 2), observe_until: 1200 });
    expect(found.map(({ values }) => values.a_symbol)).to.deep.equal(['WSO2', 'GOOG']);
    const boundary = structuredClone(cases['tumbling-boundary']);
    boundary.events[2].t--;
    expect(run(boundary)).to.have.length(2);
  });
});

describe("other parsers' test cases", () => {
  const readLine = graphiteReader([]);
  const outcome = (line) => {
    try {
      const { time, ...rest } = readLine(line);
      return { ...rest, timestamp: time / 1000 };
    } catch {
      return 'error';
    }
  };

  it('reads Graphite lines as they do, and sides with go-carbon on NaN and Inf', function () {
    for (const { input, expected } of read(this, 'logs/graphite-cases.json').groups.flatMap(
      ({ cases }) => cases,
    )) {
      if (expected === 'error' || typeof expected.value === 'string')
        expect(outcome(input), input).to.equal('error');
      else if (typeof expected === 'string') {
        const [name, ...tags] = expected.split(';');
        expect(outcome(`${input} 1 2`)).to.deep.include({
          name,
          tags: Object.fromEntries(tags.map((tag) => tag.split('='))),
        });
      } else if (Array.isArray(expected))
        expect(
          input
            .split('\n')
            .map(outcome)
            .filter((each) => each !== 'error'),
        ).to.deep.equal(expected.map((each) => ({ ...each, tags: {} })));
      else expect(outcome(input), input).to.deep.include(expected);
    }
  });

  it("reads Squid's lines as Logstash does", function () {
    for (const { line, expected } of read(this, 'logs/squid-cases.json').cases) {
      const { time, elapsedMs, size, contentType, ...rest } = readSquid(line);
      expect({
        ...rest,
        timestamp: (time / 1000).toFixed(3),
        duration: elapsedMs,
        bytes: size,
        content_type: contentType,
      }).to.include(expected);
    }
  });
});
