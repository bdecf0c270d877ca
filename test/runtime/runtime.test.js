import { appendFileSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import { parse, parseNumberAndBigInt } from 'lossless-json';
import { QueueDepths, totalDepth } from '#dist/runtime/constraints/queue-depths.js';
import { celValue, compile } from '#dist/base/expressions/expression.js';
import { journalsIn, JournalWriter, readJournal } from '#dist/runtime/reporting/journal.js';
import {
  keysFrom,
  MessageVariables,
  messageVariableTypes,
  parseJson,
} from '#dist/schemas/bodies/message-variables.js';
import { Outbox } from '#dist/rabbitmq/client/outbox.js';
import { redact, rememberPassword } from '#dist/base/secrets.js';
import { loadSettings } from '#dist/runtime/settings.js';
import { parseDuration, parseRate } from '#dist/base/units.js';
import { folderWith } from '../support/files.js';

describe('units', () => {
  it('take the usual spellings', () => {
    expect(['500ms', '1.5s', '2 min', '1m 30s', '1 Hour', '0'].map(parseDuration)).to.deep.equal([
      500, 1500, 120_000, 90_000, 3_600_000, 0,
    ]);
    expect(['200/s', '6000/min', '1 / 2s', '0.5/sec'].map(parseRate)).to.deep.equal([200, 100, 0.5, 0.5]);
  });

  it('take those of prose, and of text copied from a page', () => {
    expect(['.5s', '2\u00a0MIN', '2  seconds'].map(parseDuration)).to.deep.equal([500, 120_000, 2000]);
    expect(['10 per second', '6000 msg/min', '120 events per Minute'].map(parseRate)).to.deep.equal([
      10, 100, 2,
    ]);
  });

  it('refuse what could be misread', () => {
    for (const text of ['', '5', '1,5s', '-1s', '2 bananas', '2s or so', '1y', '100d'])
      expect(parseDuration(text), text).to.equal(undefined);
    for (const text of ['200', '0/s', '1,000/s', '5/0s', '5/x'])
      expect(parseRate(text), text).to.equal(undefined);
  });
});

describe('expressions', () => {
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

describe('settings', () => {
  it('come from a flag, then a variable, then the file', () => {
    const [file, env] = [
      { port: 1, host: 'file', system: 'file' },
      { EVENTSIM_PORT: '2', EVENTSIM_HOST: 'env' },
    ];
    expect(loadSettings({ port: 3 }, file, env)).to.include({ port: 3, host: 'env', system: 'file' });
  });

  it('are refused by name', () => {
    expect(() => loadSettings({}, { prot: 1 }, {})).to.throw(/prot/);
    expect(() => loadSettings({}, {}, { EVENTSIM_HEARTBEAT_INTERVAL: '5' })).to.throw(
      /heartbeatInterval: must be a duration/,
    );
  });
});

describe('passwords', () => {
  it('are hidden in any address, and alone once known', () => {
    expect(redact('to amqps://me:p@ss/w@host/v, and http://host:80/a')).to.equal(
      'to amqps://me:***@host/v, and http://host:80/a',
    );
    rememberPassword('amqp://me:hunter%32@host');
    expect(redact('tried hunter2')).to.equal('tried ***');
  });
});

describe('the outbox', () => {
  function setUp(maxBytes) {
    const [outbox, done] = [new Outbox(maxBytes), []];
    const send = (...names) =>
      names.forEach((name) =>
        outbox.send({ body: Buffer.from(name), onDone: (sent) => done.push([name, sent]) }),
      );
    const connect = () => {
      const published = [];
      outbox.use({
        publish: (_exchange, _key, body, _options, confirm) =>
          published.push({ name: String(body), confirm }),
      });
      return published;
    };
    return { done, send, connect };
  }

  it('sends again, in order, what the last connection did not confirm', () => {
    const { done, send, connect } = setUp(100);
    const first = connect();
    send('a', 'b', 'c');
    first[1].confirm(null);
    expect(connect().map(({ name }) => name)).to.deep.equal(['a', 'c']);
    expect(done).to.deep.equal([['b', true]]);
  });

  it('gives up the oldest past its bound', () => {
    const { done, send, connect } = setUp(2);
    send('a', 'b', 'c');
    expect(done).to.deep.equal([['a', false]]);
    expect(connect().map(({ name }) => name)).to.deep.equal(['b', 'c']);
  });
});

describe('a journal', () => {
  it('drops what is confirmed, keeps the rest, and leaves out a torn line', () => {
    const folder = folderWith();
    const writer = new JournalWriter(folder, 'abc');
    for (let number = 0; number < 5; number++) writer.append([number, { detail: 'x'.repeat(2 ** 20) }]);
    writer.release(3);
    const [journal] = journalsIn(folder);
    appendFileSync(journal.paths.at(-1), '[5,{"kind":"se');
    expect(journal).to.include({ incarnation: 'abc', pid: process.pid });
    expect([...readJournal(journal)].filter(([, row]) => row).map(([number]) => number)).to.deep.equal([
      2, 3, 4,
    ]);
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

describe('the depth of several queues', () => {
  const totalOf = async (names) => {
    const depths = new QueueDepths({
      queue: async (name) =>
        name === 'own' ? 'exclusive' : { exists: name !== 'absent', depth: 2, consumers: 1 },
    });
    await depths.refresh(names);
    return totalDepth(names, depths.latest);
  };
  const many = (length) => Array.from({ length }, (_, index) => `q${index}`);

  it('is the sum of those that the broker tells of', async () => {
    expect([await totalOf(['a', 'own', 'b', 'a']), await totalOf(many(200))]).to.deep.equal([4, 400]);
  });

  it('is unknown if it tells of none, or was not asked about all', async () => {
    expect([await totalOf(['own', 'absent']), await totalOf(many(201))]).to.deep.equal([null, null]);
  });
});
