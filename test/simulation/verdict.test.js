import { expect } from 'chai';
import { emptyTally } from '#dist/ledger/outcome.js';
import { staleRefusal } from '#dist/schemas/routing.js';
import { verdictOf } from '#dist/simulation/analysis/verdict/verdict.js';
import { checkExpectation } from '#dist/simulation/analysis/verdict/expectation.js';
import { summaryOf } from '#dist/simulation/render/summary.js';
import { noteAnswer } from '#dist/simulation/run/injection/refusals.js';

const row = (count, fields) => ({ from: 'a', to: 'b', cause: 'drop', count, examples: ['x'], ...fields });

function measured(lost, unknown) {
  const lifecycles = {
    ...emptyTally(),
    emitted: 100,
    succeeded: 100 - lost - unknown,
    failed: lost,
    lost,
    unknown,
  };
  return {
    lifecycles,
    losses: lost > 0 ? [row(lost)] : [],
    faults: [],
    untracked: 0,
    latency: null,
    components: {},
    runTimeMs: 1,
    effects: null,
    order: null,
    situations: {},
    findings: [],
  };
}

describe('an expectation', () => {
  const cases = [
    ['lifecycles.lost == 0', 0, 0, 'pass'],
    ['lifecycles.lost == 0', 1, 5, 'fail'],
    ['lifecycles.lost == 0', 0, 1, 'inconclusive'],
    ['lifecycles.lost <= 10', 5, 5, 'pass'],
    ['lifecycles.lost <= 10', 5, 6, 'inconclusive'],
    ['lifecycles.lost != 5', 3, 4, 'inconclusive'],
    ['lifecycles.succeeded == lifecycles.emitted', 0, 1, 'inconclusive'],
    ['lifecycles.duplicated == 0', 0, 1, 'inconclusive'],
    ['lifecycles.unknown == 0', 0, 1, 'fail'],
    ['size(losses) == 0', 0, 1, 'inconclusive'],
    ['latency.p99 < 100', 0, 0, 'inconclusive'],
  ];
  for (const [expression, lost, unknown, result] of cases) {
    it(`${expression} gives ${result} with ${lost} lost and ${unknown} unknown`, () => {
      expect(
        checkExpectation(expression, measured(lost, unknown), unknown > 0 ? [row(unknown)] : []).result,
      ).to.equal(result);
    });
  }

  it('shows each value that it reads', () => {
    const { observed } = checkExpectation(
      'lifecycles.lost * 100 < lifecycles["emitted"] + lifecycles.lost',
      measured(2, 0),
      [],
    );
    expect(observed).to.deep.equal({ 'lifecycles.lost': 2, 'lifecycles.emitted': 100 });
  });
});

describe('the verdict', () => {
  it('puts a proven failure before missing evidence, and that before a pass', () => {
    const of = (results, reasons = []) =>
      verdictOf(
        results.map((result) => ({ result })),
        reasons,
      );
    expect([
      of(['pass']),
      of(['pass'], ['why']),
      of(['pass', 'inconclusive']),
      of(['fail', 'inconclusive'], ['why']),
    ]).to.deep.equal(['pass', 'inconclusive', 'inconclusive', 'fail']);
  });
});

describe('a fault whose adapter calls a command stale', () => {
  const outage = { fromMs: 20_000, toMs: 40_000 };
  const stale = (atMs) => [atMs, staleRefusal];
  const cases = [
    ['is refused with no outage', 0, [], [stale(41_000)], true],
    ['is not refused once a live command is taken', 0, [], [stale(41_000), [41_001, null]], false],
    ['is not refused just after an outage', 0, [outage], [stale(41_000)], false],
    ['is not refused as an outage ends', 0, [{ ...outage, toMs: null }], [stale(40_000)], false],
    ['is refused long after an outage', 0, [outage], [stale(41_000), stale(51_000)], true],
    ['is refused if it began after the outage', 40_500, [outage], [stale(41_000)], true],
    ['is refused if none of its commands can be that old', 39_000, [outage], [stale(41_000)], true],
    ['stays refused if it was so before the outage', 0, [outage], [stale(1000), stale(41_000)], true],
    ['is refused for any other reason, outage or not', 0, [outage], [[41_000, 'faults are off']], true],
  ];
  for (const [name, fromMs, outages, answers, isRefused] of cases) {
    it(name, () => {
      const record = { windows: [{ fromMs, toMs: null }], refusals: [] };
      for (const [atMs, refusal] of answers)
        noteAnswer(record, { instance: 'sink-1', refusal }, outages, atMs);
      expect(record.refusals).to.deep.equal(isRefused ? [`sink-1: ${answers.at(-1)[1]}`] : []);
    });
  }
});

describe('the summary', () => {
  const report = (fields) => ({
    ...measured(1, 0),
    verdict: 'fail',
    name: 'n',
    seed: 1,
    expectations: [],
    constraints: [],
    health: [],
    criticalPath: null,
    quality: { reliability: 0.99, throughput: 1, utilization: {}, hops: [] },
    unknowns: [],
    restsOn: 'acks',
    reasons: [],
    remedies: [],
    notes: [],
    recording: 'out',
    ...fields,
  });

  it('keeps names and keys from acting on the terminal', () => {
    const nasty = 'a\u001b[2J\nPASS';
    const text = summaryOf(
      report({ name: nasty, losses: [row(1, { from: nasty, examples: [nasty] })], notes: [nasty] }),
    );
    expect(text).not.to.include('\u001b');
    expect(text).not.to.match(/^PASS/m);
  });

  it('keeps to a screen however much went wrong', () => {
    const many = Array.from({ length: 200 }, (_, index) => `c${index}`);
    const components = Object.fromEntries(
      many.map((name) => [name, { received: 1, sent: 1, latency: null, load: 0 }]),
    );
    const hops = many.map((to) => ({ from: 'a', to, publication: null, queueing: null, handling: null }));
    const quality = { ...report().quality, hops };
    const text = summaryOf(
      report({ components, quality, losses: many.map((from) => row(1, { from })), notes: many }),
    );
    expect(text.split('\n')).to.have.length.below(40);
    expect(text).to.include('and 195 more');
  });
});
