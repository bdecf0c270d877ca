import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { parseScenario } from '#dist/simulation/actions/load-scenario.js';
import { freshValue } from '#dist/simulation/workload/samples/fresh-value.js';
import { Workload } from '#dist/simulation/workload/workload.js';
import { folderWith } from '../support/files.js';

function workloadOf(lines, workload, key = 'body.id') {
  const folder = folderWith({ 'samples.jsonl': lines.join('\r\n') });
  const scenario = {
    system: { name: 'shop', components: { sink: { command: 'true' } } },
    workload: { samples: 'samples.jsonl', to: { queue: 'in' }, ...workload },
    lifecycle: { key, endsAt: 'sink' },
  };
  return new Workload(parseScenario(JSON.stringify(scenario), join(folder, 'scenario.yaml')));
}

describe('a fresh value', () => {
  const forms = {
    17: /^[1-9]\d{8,9}$/,
    'order-17': /^order-\d{9,10}$/,
    'INV-000000000017-EU': /^INV-00\d{10}-EU$/,
    '3f2b8c1e-9d4a-4e6b-8a7c-123456789012': /^3f2b8c1e-9d4a-4e6b-8a7c-[\da-f]{12}$/,
    '507f1f77bcf86cd799439011': /^[\da-f]{24}$/,
    '01ARZ3NDEKTSV4RRFFQ69G5FAV': /^0[\dA-HJKMNP-TV-Z]{25}$/,
    'ada@example2.org': /^ada-\d+@example2\.org$/,
  };
  for (const [old, form] of Object.entries(forms)) {
    it(`keeps the form of ${old}, and differs for each event and each run`, () => {
      const values = ['one run', 'another'].flatMap((salt) =>
        [1, 2, 2_000_000].map((n) => freshValue(old, salt, n)),
      );
      for (const value of values) expect(value).to.match(form);
      expect(new Set(values).size).to.equal(6);
    });
  }

  it('fits a 32-bit column if it is a number', () => {
    fc.assert(
      fc.property(fc.string(), (salt) => Number(freshValue('5', salt, 2_000_000)) < 2 ** 31),
      { seed: 1 },
    );
  });
});

describe('a workload of samples', () => {
  it('changes the key and its copies, and leaves every other digit as it was', () => {
    const line =
      '{"routingKey":"order.A-7","headers":{"repr":"(A-7,) A-77"},"body":{"id":"A-7","total":10.50,"big":12345678901234567890}}';
    const [event] = workloadOf([line], { fresh: ['body.id'], to: { exchange: 'shop' } }).events;
    const [key] = event.keys;
    expect(key).to.match(/^A-\d{9,10}$/);
    expect(String(event.content)).to.equal(`{"id":"${key}","total":10.50,"big":12345678901234567890}`);
    expect([event.routingKey, event.properties.headers.repr]).to.deep.equal([
      `order.${key}`,
      `(${key},) A-77`,
    ]);
  });

  it('does not take a quantity for a copy of a small key', () => {
    const { events } = workloadOf(['{"body":{"id":2,"quantity":2,"note":"2 boxes"}}'], {
      fresh: ['body.id'],
      count: 3,
    });
    expect(new Set(events.flatMap(({ keys }) => keys)).size).to.equal(3);
    for (const { content } of events)
      expect(JSON.parse(content)).to.include({ quantity: 2, note: '2 boxes' });
  });

  it('has other keys in each run, under the same lasting names', () => {
    const [one, other] = [1, 2].map(() =>
      workloadOf(['{"body":{"id":"a-1"}}', '{"body":{"id":"a-2"}}'], { fresh: 'body.id', count: 5 }),
    );
    expect([...one.keys].filter((key) => other.keys.has(key))).to.deep.equal([]);
    expect([...one.keys].map(one.lastingNameOf)).to.deep.equal([...other.keys].map(other.lastingNameOf));
  });

  it('sends a request with the method and the path of its sample', () => {
    const line = '{"method":"PUT","path":"/orders/7?v=1","body":{"id":7}}';
    const [{ url, method, keys }] = workloadOf([line], {
      fresh: 'body.id',
      to: { http: 'http://127.0.0.1:81' },
    }).events;
    expect([method, url]).to.deep.equal(['PUT', `http://127.0.0.1:81/orders/${keys[0]}?v=1`]);
  });

  it('names a bad line, a field that no sample has, and a key that would repeat', () => {
    const good = '{"body":{"id":1}}';
    expect(() => workloadOf([good, '{"id":2}'], {})).to.throw(/samples.jsonl:2: Unknown key "id"/);
    expect(() => workloadOf([good], { fresh: 'body.Id' })).to.throw('Did you mean "body.id"?');
    expect(() => workloadOf([good], { count: 2 })).to.throw('List its field under workload.fresh');
  });
});
