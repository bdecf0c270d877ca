import { expect } from 'chai';
import { compile, EvaluationError, expressionProblem, namesIn } from '#dist/base/expressions/expression.js';
import { MessageVariables, messageVariableTypes } from '#dist/base/messages/message-variables.js';
import { Formula } from '#dist/tool/situations/formula.js';

function over(text, source, codec) {
  const message = { content: Buffer.from(text), exchange: '', routingKey: 'a.b', properties: {} };
  return compile(source, messageVariableTypes)(new MessageVariables(message, codec));
}

describe('an expression', () => {
  it('keeps its parentheses and its digits beside matches and loops', () => {
    const order = (net) => `{"id":"e-1","gross":100,"tax":15,"fee":5,"net":${net},"rates":[2e-12]}`;
    for (const first of ["body.id.matches('^e')", 'body.rates.all(rate, rate > 0.000000000001)']) {
      const source = `${first} && body.net == body.gross - (body.tax + body.fee)`;
      expect([over(order(80), source), over(order(90), source)], first).to.deep.equal([true, false]);
    }
    expect(
      over(order(80), 'body.rates.map(rate, 100 / (10 / 5) > 49 && rate < 0.000000000001)'),
    ).to.deep.equal([false]);
  });

  it('reads a field of any name, and finds only those that the body has', () => {
    for (const name of ['constructor', '__proto__', 'toString', 'prototype', '$typeName', 'size', 'then']) {
      // The second number is so long that the body is read by the exact JSON parser, so both parsers are tested.
      for (const number of ['1', '1.0']) {
        const body = `{"id":"a","${name}":"Lotus","cars":[{"${name}":{"name":"x"},"n":${number}}]}`;
        const source = `body.id == 'a' && body['${name}'] == 'Lotus' && size(body) == 3 && body.cars.all(car, car.n == 1 && '${name}' in car)`;
        expect(over(body, source), name).to.equal(true);
        expect(over(body, 'body.id')).to.equal('a');
      }
      expect(over('{"id":"a"}', `'${name}' in body`), name).to.equal(false);
    }
    expect(() => over('{}', 'body.constructor')).to.throw('No such key: constructor');
    const formula = new Formula('constructor == "Lotus" || laps > 3', 'bool');
    const events = [{ constructor: 'Lotus' }, { laps: 4 }, { constructor: null, laps: 1 }, { laps: 1 }];
    expect(events.map((fields) => formula.of(fields))).to.deep.equal([true, true, false, undefined]);
    expect(formula.typeErrors).to.equal(0);
  });

  it('has a field that is null, and none in a value that is not a map', () => {
    const source = "[has(body.note), 'note' in body, has(body.other), has(body.items[0].sku), has(body.n.x)]";
    expect(over('{"note":null,"items":[{"sku":1}],"n":1}', source)).to.deep.equal([
      true,
      true,
      false,
      true,
      false,
    ]);
  });

  it('converts text and times exactly, or not at all', () => {
    for (const source of ["int('')", "int('0x10')", "uint('')", "double('')", "double('n/a')"])
      expect(() => over('{}', source), source).to.throw(EvaluationError);
    // The expected values come from `date -u -d @1000000000` and `TZ=Europe/Paris date -d 2024-06-30T22:30Z '+%H
    // %-d %j'`.
    expect(over('{}', 'string(timestamp(1000000000))')).to.equal('2001-09-09T01:46:40Z');
    const inParis = ['getHours', 'getDate', 'getDayOfYear'].map(
      (name) => `timestamp(body.at).${name}('Europe/Paris')`,
    );
    expect(over('{"at":"2024-06-30T22:30:00.000001+00:00"}', `[${inParis.join()}]`)).to.deep.equal([
      0n,
      1n,
      182n,
    ]);
  });

  it('maps and filters a long batch', () => {
    const ids = Array.from({ length: 20_000 }, (_, index) => index);
    const keys = over(JSON.stringify(ids), 'body.filter(id, id % 2 == 0).map(id, string(id))');
    expect(keys).to.deep.equal(ids.filter((id) => id % 2 === 0).map(String));
  });

  it('is refused beforehand where no data could make it right', () => {
    const problems = {
      'routingKey > 3': '> does not work on string and int',
      'routingKey == 3': '== does not work on string and int',
      "body.id.startWith('a')": 'Unknown function: startWith. Did you mean "startsWith"?',
      'body.items.all(item, itme.ok)': 'Unknown variable: itme',
      'size(body) + 1': 'It gives a value of type int, not true or false',
      'body.n = 0': 'It cannot be read as CEL from "= 0" on',
      [`${'('.repeat(4000)}true${')'.repeat(4000)}`]: 'It is nested more than 250 deep',
      [`1${'+1'.repeat(4000)} > 0`]: 'It is nested more than 250 deep',
    };
    for (const [source, problem] of Object.entries(problems))
      expect(expressionProblem(source, messageVariableTypes, 'bool')).to.include(problem);
    expect(namesIn('xs.all(x, x > least) && cel.bind(y, x, y > 1)')).to.deep.equal(['xs', 'least', 'x']);
  });

  it('fails in fixed words and its own, whatever the body holds', () => {
    const body =
      '{"card":"(4111 secret","n":9223372036854774111,"zero":0,"m":{"a":1},"list":[1],"none":null}';
    const failures = {
      'body.m[body.card]': 'No such key or index',
      'body.list[body.n]': 'No such key or index',
      "body.m['b-c'] || body.m.d": 'No such key: b-c',
      'body.n * body.n': 'A whole number is out of range',
      'body.n / body.zero': 'It divides by zero',
      'body.card > 1': '> does not work on string and int',
      'body.none.size()': 'size() does not work on null_type',
      'body.card ? 1 : 2': 'A condition is neither true nor false',
      'body.card.all(each, true)': 'It loops over a value that is neither a list nor a map',
      '{body.card: 1, body.card: 2}': 'A value has the wrong type for the way in which it is used',
      "'a'.matches(body.card)": 'matches() cannot use the value that it was given',
      'timestamp(0).getHours(body.card)': 'getHours() cannot use the value that it was given',
      ...Object.fromEntries(
        ['bool', 'int', 'double', 'duration', 'timestamp'].map((name) => [
          `${name}(body.card)`,
          `${name}() cannot use the value that it was given`,
        ]),
      ),
    };
    const failureOf = (...args) => {
      try {
        return over(body, ...args);
      } catch (error) {
        expect(error.cause).to.equal(undefined);
        return error.message;
      }
    };
    for (const [source, message] of Object.entries(failures))
      expect(failureOf(source), source).to.equal(message);
    const codec = {
      decode(content) {
        throw new Error(`invalid value: ${content}`);
      },
    };
    for (const source of ['body.id', 'body.id == 1 && true'])
      expect(failureOf(source, codec)).to.equal('body cannot be decoded');
  });
});

describe('an expression with loops within loops', () => {
  it('gives up in place of taking hours', () => {
    const holds = compile(
      'xs.all(a, xs.all(b, xs.exists(c, a + b + c < 0) || true))',
      { xs: 'list' },
      'bool',
    );
    expect(holds({ xs: [1n, 2n] })).to.equal(true);
    expect(() => holds({ xs: Array(1000).fill(1n) })).to.throw('loops over more than');
  });
});
