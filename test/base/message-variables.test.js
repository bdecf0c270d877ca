import { expect } from 'chai';
import fc from 'fast-check';
import { parse, parseNumberAndBigInt } from 'lossless-json';
import { celValue, compile } from '#dist/base/expressions/expression.js';
import { compileKey } from '#dist/base/messages/key-reader.js';
import {
  keysFrom,
  MessageVariables,
  messageVariableTypes,
  parseJson,
} from '#dist/base/messages/message-variables.js';

describe('expressions over a message', () => {
  const over = (text, source) => {
    const message = {
      content: Buffer.from(text),
      exchange: '',
      routingKey: 'a.b',
      properties: { messageId: 'm', headers: { try: 2 } },
    };
    return compile(source, messageVariableTypes)(new MessageVariables(message));
  };

  it('treat numbers as people expect', () => {
    expect(compile('instances + 1 == 3', { instances: 'dyn' })(celValue({ instances: 2 }))).to.equal(true);
    expect(
      over(
        '{"price":2.5,"count":4}',
        'body.price * body.count == 10 && body.count > 3.5 && headers.try + 1 == 3',
      ),
    ).to.equal(true);
  });

  it('keep every digit of a key', () => {
    expect(
      keysFrom(
        over(
          '{"id":9223372036854775807,"code":"007"}',
          '[body.id, body.code, properties.messageId, routingKey]',
        ),
      ),
    ).to.deep.equal(['9223372036854775807', '007', 'm', 'a.b']);
    for (const result of [null, '', {}, true]) expect(() => keysFrom(result)).to.throw(/A key must be/);
  });

  it('see the same numbers whichever JSON parser reads the body', () => {
    const digits = fc.stringMatching(/^[09]{0,12}[0-9]$/);
    const literal = fc.tuple(
      fc.bigInt(-(10n ** 20n), 10n ** 20n),
      fc.nat(20),
      fc.option(digits),
      fc.option(fc.nat(3)),
    );
    const property = fc.property(literal, ([whole, cut, fraction, exponent]) => {
      const text = `[${whole / 10n ** BigInt(cut)}${fraction === null ? '' : `.${fraction}`}${exponent === null ? '' : `e${exponent}`}]`;
      expect(parseJson(text)).to.deep.equal(parse(text, null, parseNumberAndBigInt));
    });
    fc.assert(property, { seed: 3, numRuns: 3000 });
  });

  it('match in linear time, where a RegExp would never return', () => {
    expect(over(`${'a'.repeat(5000)}!`, 'body.matches("^(a+)+$") || !body.matches("a!$")')).to.equal(false);
    expect(() => compile('body.matches("(")', messageVariableTypes)).to.throw();
  });
});

describe('a key that is a plain field of the body', () => {
  it('is what the full expression gives, whatever the field holds', () => {
    const numbers = [
      '0',
      '-0',
      '1.0',
      '1e3',
      '2.5',
      '1e21',
      '9007199254740991',
      '9007199254740993',
      '-9007199254740993',
      '1.0000000000000001',
    ];
    const scalar = fc.oneof(
      fc.constantFrom(...numbers, 'null', 'true', '""', '"a"', '{}'),
      fc.json({ maxDepth: 1 }),
    );
    const value = fc.oneof(
      scalar,
      fc.array(scalar, { maxLength: 3 }).map((items) => `[${items.join()}]`),
    );
    const bodies = fc
      .tuple(value, value, fc.nat(4))
      .map(
        ([id, other, form]) =>
          [
            `{"order":{"id":${id}},"n":${other}}`,
            `{"order":{"id":${other},"id":${id}}}`,
            `{"order":${id}}`,
            id,
            `{"order":{"id":${id}`,
          ][form],
      );
    const variablesOf = (text) =>
      new MessageVariables({ content: Buffer.from(text), exchange: '', routingKey: '', properties: {} });
    const [quick, full] = [compileKey('body.order.id'), compileKey('body["order"]["id"]')];
    const found = fc.sample(bodies, { seed: 5, numRuns: 3000 }).filter((text) => {
      const keys = quick(variablesOf(text));
      expect(keys, text).to.deep.equal(full(variablesOf(text)));
      return keys;
    });
    expect(found.length).to.be.within(300, 2700);
  });
});
