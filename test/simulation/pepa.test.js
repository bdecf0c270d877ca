import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { closure } from '#dist/base/sets.js';
import { modelOf } from '#dist/simulation/predict/pepa/model.js';
import { solve } from '#dist/simulation/predict/pepa/solution.js';
import { stationary, steadyState } from '#dist/simulation/predict/pepa/steady-state.js';
import { parsePepa } from '#dist/simulation/predict/pepa/syntax.js';
import { transient } from '#dist/simulation/predict/pepa/transient.js';
import { eventsim } from '../support/cli.js';
import { folderWith, outsideData, root } from '../support/files.js';

const solved = (text, options) => solve(modelOf(parsePepa(text, 'm.pepa'), 'm.pepa'), options);
const solvedFile = (path, options) => solved(readFileSync(path, 'utf8'), options);

function expectNear(actual, expected, tolerance) {
  expect(Object.keys(expected)).not.to.have.length(0);
  for (const [name, value] of Object.entries(expected))
    expect(actual[name], name).to.be.closeTo(value, tolerance);
}

const queue = (room, arrival, service) =>
  `arrival = ${arrival}; service = ${service};\n` +
  Array.from(
    { length: room + 1 },
    (_, n) =>
      `Q${n} = ${[n < room && `(in, arrival).Q${n + 1}`, n > 0 && `(out, service).Q${n - 1}`].filter(Boolean).join(' + ')};\n`,
  ).join('') +
  'Q0';

const chainOf = (matrix) => ({
  starts: [
    0,
    ...matrix.map(
      (_, row) =>
        matrix
          .slice(0, row + 1)
          .flat()
          .filter(Boolean).length,
    ),
  ],
  targets: matrix.flatMap((row) => row.flatMap((rate, column) => (rate > 0 ? [column] : []))),
  rates: matrix.flat().filter(Boolean),
});

/** The first row of a dense matrix exponential, by squaring a tiny step. */
function bruteForce(matrix, time, squarings = 30) {
  const step = time / 2 ** squarings;
  let power = matrix.map((row, i) =>
    row.map((rate, j) => rate * step + (i === j ? 1 - step * row.reduce((a, b) => a + b) : 0)),
  );
  for (let count = 0; count < squarings; count++)
    power = power.map((row) =>
      row.map((_, j) => row.reduce((sum, value, k) => sum + value * power[k][j], 0)),
    );
  return power[0];
}

describe('PEPA', () => {
  describe('gives the published values', () => {
    let [folder, expected] = [];
    beforeEach(function () {
      folder = outsideData(this, 'pepa');
      expected = JSON.parse(readFileSync(join(folder, 'expected.json'), 'utf8'));
    });

    it('of the production cell', () => {
      const {
        states,
        throughput,
        local_state_probability: shares,
        suggested_abs_tolerance: tolerance,
      } = expected['production.pepa'];
      const solution = solvedFile(join(folder, 'production.pepa'));
      expect([solution.states, solution.deadlocks]).to.deep.equal([states, 0]);
      expectNear(solution.throughput, throughput, tolerance);
      expectNear(Object.assign({}, ...solution.utilization.map((each) => each.states)), shares, tolerance);
    });

    it('of the bank, in the long run and at a time', () => {
      const bank = expected['bankscenario.pepa'];
      const solution = solvedFile(join(folder, 'bankscenario.pepa'), { time: bank.transient.t });
      expectNear(solution.probabilities, bank.steady_state, 1e-12);
      expectNear(solution.throughput, bank.throughput, 1e-12);
      expectNear(solution.transient.probabilities, bank.transient.probabilities, 1e-9);
    });

    it('of the small models', () => {
      const [simple, stuck, free, array] = [
        'simple_expr',
        'jobshop-deadlock',
        'jobshop-deadlockfree',
        'array0',
      ].map((name) => solvedFile(join(folder, `${name}.pepa`)));
      expectNear(
        Object.values(simple.probabilities).sort((a, b) => b - a),
        expected['simple_expr.pepa'].steady_state_vector,
        1e-8,
      );
      expect([stuck.deadlock.path, free.deadlock, array.states]).to.deep.equal([
        ['get_hammer', 'get_chisel'],
        null,
        4 * 2 * 5,
      ]);
    });
  });

  for (const [room, load] of [
    [1, 0.5],
    [10, 0.8],
    [900, 0.999],
    [900, 3],
  ]) {
    it(`gives the closed form of M/M/1/${room} at a load of ${load}`, () => {
      const chance = (n) =>
        load < 1
          ? (load ** n * (1 - load)) / (1 - load ** (room + 1))
          : (load ** (n - room) * (1 - 1 / load)) / (1 - load ** -(room + 1));
      const { probabilities, throughput } = solved(queue(room, load, 1));
      expectNear(
        Object.values(probabilities),
        Array.from({ length: room + 1 }, (_, n) => chance(n)),
        1e-9,
      );
      expect(throughput.out).to.be.closeTo(1 - chance(0), 1e-9);
    });
  }

  it('agrees with a dense matrix exponential on any chain, whether or not it can get stuck', () => {
    const rate = fc.constantFrom(0, 0, 0, 1, 2, 5);
    const matrices = fc
      .integer({ min: 2, max: 7 })
      .chain((n) => fc.array(fc.array(rate, { minLength: n, maxLength: n }), { minLength: n, maxLength: n }));
    fc.assert(
      fc.property(matrices, (matrix) => {
        expectNear(transient(chainOf(matrix), 0.7), bruteForce(matrix, 0.7), 1e-6);
        const reached = [...closure([0], (i) => matrix[i].flatMap((value, j) => (value > 0 ? [j] : [])))];
        const live = reached.map((i) => reached.map((j) => matrix[i][j]));
        expectNear(steadyState(chainOf(live)), bruteForce(live, 2000, 20), 1e-6);
        const ring = chainOf(
          matrix.map((row, i) =>
            row.map((value, j) => value ** 4 + Number(j === (i + row.length - 1) % row.length)),
          ),
        );
        expectNear(stationary(ring, false), stationary(ring), 1e-9);
      }),
      { seed: 9, numRuns: 300 },
    );
  });

  for (const [fail, repair] of [
    [1 / 86_400, 1 / 600],
    [1e-12, 1e-10],
  ]) {
    it(`gives the availability of a machine that fails at a rate of ${fail}, beside quick work`, () => {
      const { utilization } = solved(
        `W = (a, 100).(b, 100).(c, 100).W; Up = (fail, ${fail}).Down; Down = (repair, ${repair}).Up; W[10] <> W[10] <> Up`,
      );
      expect(utilization[2].states.Down).to.be.closeTo(fail / (fail + repair), 1e-9);
    });
  }

  it('gives an array the throughput of its copies, in fewer states', () => {
    const parts = 'C = (ask, 2).(think, 1).C; S = (ask, 3).(rest, 5).S;';
    const [array, copies] = [
      solved(`${parts} C[4] <ask> S[2]`),
      solved(`${parts} (C || C || C || C) <*> (S <> S)`),
    ];
    expect([array.states, copies.states]).to.deep.equal([15, 64]);
    expectNear(array.throughput, copies.throughput, 1e-12);
  });

  it('shares a rate by passive weights, hides actions, and reads marks, primes and comments', () => {
    const text =
      "%r := 2 * (1 + 1); /* x */ #P = (a, r).P; // y\r\n#Q = (a, 3*infty).Q' + (a, T).(c, 4).Q; Q' = (b, 4).Q;\r(P <a> Q)/<c>";
    expectNear(solved(text).throughput, { a: 2, b: 1.5, tau: 0.5 }, 1e-12);
  });

  for (const [text, message] of [
    ['P = (a, 1).P\nP', 'm.pepa:2: Expected'],
    ['rate = 1;\nP = (a, rat).P; P', 'm.pepa:2: "rat" is not defined. Did you mean "rate"?'],
    ['P = (a, 1).P;\nP = (b, 1).P; P', 'm.pepa:2: "P" is defined twice'],
    ['P = P + (a, 1).P; P', '"P" is defined by itself'],
    ['P = (a, infty).P; P', 'no partner gives it a rate'],
    ['P = (a, 1 - 2).P; P', 'The rate of a is -1'],
    ['P = (a, 1).(P <> P); P', 'cannot follow a prefix'],
    ['P = (a, 1).P; P[1.5]', 'a whole number of copies'],
    ['P = (a, 1).(b, 1).(c, 1).P; P[1000000]', 'more than 2000 states'],
    [`P = (a, 1).P + (a, 2).P; P${' <a> P'.repeat(40)}`, '"a" can happen in more than 100000 ways'],
    [
      `P0 = Stop; ${Array.from({ length: 40 }, (_, n) => `P${n + 1} = P${n} + P${n};`).join(' ')} P40`,
      'more than 2000000 terms',
    ],
    [`${'('.repeat(100_000)}P`, 'nested too deeply'],
  ]) {
    it(`refuses with: ${message}`, () =>
      void expect(() => solved(text, { maxStates: 2000 })).to.throw(message));
  }

  it("finds the traffic study's deadlock, and what acknowledgements buy in its repair", () => {
    const [printed, without, acked] = ['printed', 'unacknowledged', 'acknowledged'].map((name) =>
      solvedFile(join(root, `sut-example/traffic/${name}.pepa`)),
    );
    expect([printed.states, printed.deadlocks, printed.deadlock.probability]).to.deep.equal([1760, 1, 1]);
    expect(printed.deadlock.state).to.match(/^P\[10],\(sub,1\).*B\[3],S1\[50]$/);
    expect([without.deadlocks, acked.deadlocks]).to.deep.equal([0, 0]);
    expect(without.throughput.handle / without.throughput.pub).to.be.closeTo(5 / 5.25, 1e-9);
    expect(acked.throughput.handle / acked.throughput.pub).to.be.closeTo(1, 1e-9);
    expect(acked.throughput.pub).to.be.below(without.throughput.pub);
  });

  it('sweeps a rate from the command line', async () => {
    const cwd = folderWith({ 'q.pepa': `\ufeff${queue(1, 1, 1)}` });
    const { stdout } = await eventsim(
      ['pepa', 'q.pepa', '--set', 'service=2', '--sweep', 'arrival=2:6:3', '--json'],
      { cwd },
    );
    expectNear(
      JSON.parse(stdout).sweep.points.map(({ throughput }) => throughput.out),
      [2, 4, 6].map((rate) => (2 * rate) / (2 + rate)),
      1e-12,
    );
    const refused = await eventsim(['pepa', 'q.pepa', '--sweep', 'arival=1,2'], { cwd });
    expect([refused.code, refused.stderr]).to.deep.equal([
      2,
      'q.pepa has no rate "arival". Did you mean "arrival"?\n',
    ]);
  });
});
