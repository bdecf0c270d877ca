import { expect } from 'chai';
import { EventStore } from '#dist/simulation/workload/event-store.js';
import { eventsOf } from '#dist/simulation/workload/events.js';
import { folderWith } from '../support/files.js';

function events(name, content, workload = {}, key = 'body.id') {
  const folder = folderWith(name ? { [name]: content } : {});
  return [
    ...eventsOf(
      { file: name, to: { queue: 'q' }, properties: {}, ...workload },
      { folder, lifecycle: { key, keys: { queues: {} }, endsAt: [] } },
    ),
  ];
}

const bodies = (...args) => events(...args).map(({ content }) => content.toString());

describe('a workload', () => {
  it('sends JSON lines as they are written', () => {
    const lines = ['{"id": 9007199254740993, "price": 1.50}', '{"id":"007","name":"Zoë"}'];
    const made = events('a.jsonl', `\ufeff${lines.join('\r\n\r\n')}\r\n`);
    expect(made.map(({ content }) => content.toString())).to.deep.equal(lines);
    expect(made.map(({ keys }) => keys)).to.deep.equal([['9007199254740993'], ['007']]);
  });

  const expected = ['{"id":"007","total":1.5,"note":"a, b"}', '{"id":"8","total":null,"note":"é"}'];
  const savedAs = {
    commas: 'id,total,note\n007,1.5,"a, b"\n8,,é\n',
    'a BOM, CRLF and blank rows': '\ufeffid,total,note\r\n\r\n007,1.5,"a, b"\r\n,,\r\n8,,é',
    'semicolons and decimal commas': 'id;total;note\n007;1,5;a, b\n8;;é\n',
    'tabs, under a title': 'Orders of May\n\nid\ttotal\tnote\n007\t1.5\ta, b\n8\t\té\n',
    'a sep= line, spaces and an empty last column': 'sep=;\n id ; total ; note ;\n007; 1,5 ;"a, b";\n8;;é;\n',
  };
  for (const [name, content] of Object.entries(savedAs)) {
    it(`reads CSV with ${name}`, () => {
      expect(bodies('a.csv', content)).to.deep.equal(expected);
    });
  }

  it('asks where a number could be read two ways', () => {
    expect(() => events('a.csv', 'id;total\na;1,234\n')).to.throw(
      /a.csv:2: "1,234" in column "total" .* workload.decimal/,
    );
    expect(bodies('a.csv', 'id;total\na;1,234\n', { decimal: 'comma' })).to.deep.equal([
      '{"id":"a","total":1.234}',
    ]);
  });

  it('fills a template, keeping the type of a lone placeholder', () => {
    const template = { id: 'o-${n}', n: '${n}', items: [{ even: '${n % 2 == 0}' }] };
    expect(bodies(undefined, '', { template, count: 2 })).to.deep.equal([
      '{"id":"o-1","n":1,"items":[{"even":false}]}',
      '{"id":"o-2","n":2,"items":[{"even":true}]}',
    ]);
  });

  it('takes a key from a templated header', () => {
    const [{ keys }] = events(
      'a.jsonl',
      '{"id":"a"}',
      { properties: { headers: { task: 't-${body.id}' } } },
      'headers.task',
    );
    expect(keys).to.deep.equal(['t-a']);
  });

  const refusals = [
    [
      'a repeated key',
      'a.jsonl',
      '{"id":1}\n\n{"id":"1"}',
      /^a.jsonl:3: The key "1" was already used at a.jsonl:1/,
    ],
    [
      'a row with no key',
      'a.jsonl',
      '{"id":1}\n{"ID":2}',
      /^a.jsonl:2: Cannot find its key, body.id: No such key: id/,
    ],
    ['a key of another name', 'a.jsonl', '{"uid":1,"total":2}', /No such key: id. Did you mean "uid"/],
    ['a field of a body that has none', 'a.jsonl', '"task-1"', /`body` alone reads the whole of it/],
    [
      'a line that is not JSON',
      'a.jsonl',
      '{"id":1}\n{id: 2}',
      /^a.jsonl:2: Each line must be one JSON value/,
    ],
    ['a row with a cell too many', 'a.csv', 'id,total\n1,2\n2,3,4\n3,4', /^a.csv:3: Cell 3 has no name/],
    ['a row of totals', 'a.csv', 'id,total\n1,2\nTotal,2', /^a.csv:3: This last row looks like a total/],
    ['a file in another encoding', 'a.csv', Buffer.from('id\nZoë', 'latin1'), /not UTF-8/],
  ];
  for (const [name, file, content, message] of refusals) {
    it(`refuses ${name}`, () => {
      expect(() => events(file, content)).to.throw(message);
    });
  }
});

describe("a workload's store of events", () => {
  const made = () =>
    events(undefined, '', {
      template: { id: '${n}', padding: 'x'.repeat(20_000) },
      count: 333,
      properties: { priority: 3, headers: { long: '${n + 9007199254740992}', list: [{ half: 0.5 }, null] } },
    });

  it('gives what an array would, though most of them are on the disk', () => {
    const [array, store] = [made(), new EventStore(made())];
    expect([store.length, ...store]).to.deep.equal([333, ...array]);
    expect(Array.from(store.toReversed())).to.deep.equal(array.toReversed());
    for (const from of [0, 1, 52, 53, 332, 333])
      for (const to of [0, 53, 54, 200, 1000])
        expect(store.slice(from, to), `${from} to ${to}`).to.deep.equal(array.slice(from, to));
  });

  it('keeps changes that make an event larger or smaller', () => {
    const both = [made(), new EventStore(made())];
    for (const all of both)
      all.forEach((event) => (event.content = Buffer.alloc(Number(event.keys[0]) * 100, event.keys[0])));
    expect([...both[1]]).to.deep.equal(both[0]);
  });
});
