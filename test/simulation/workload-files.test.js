import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { eventsOf } from '#dist/simulation/workload/events.js';
import { eventsim } from '../support/cli.js';
import { jsonLines } from '../support/detect.js';
import { folderWith } from '../support/files.js';

function bodies(file, content, workload = {}, key = 'body.id') {
  return [
    ...eventsOf(
      { file, to: { queue: 'q' }, properties: {}, ...workload },
      { folder: folderWith({ [file]: content }), lifecycle: { key, keys: { queues: {} }, endsAt: [] } },
    ),
  ].map((event) => event.content.toString());
}

const tableOf = (name, cells) => `id,${name}\n${cells.map((cell, row) => `e${row},${cell}\n`).join('')}`;
const column = (name, cells, workload) =>
  bodies('a.csv', tableOf(name, cells), workload).map((text) => JSON.parse(text)[name]);

async function detected(file, content, values, ...flags) {
  const cwd = folderWith({ [file]: content, 'rules.yaml': `rules: { each: { values: { ${values} } } }` });
  const result = await eventsim(['detect', 'rules.yaml', '--input', file, ...flags], { cwd });
  return { ...result, values: jsonLines(result.stdout).map((situation) => situation.values) };
}

describe('a column of a CSV workload', () => {
  it('stays numeric where a number is missing', () => {
    for (const missing of ['', 'N/A', 'n/a', '#N/A', 'NULL', 'NaN', '-', '\\N'])
      expect(column('load', ['1.5', missing, '.5']), missing).to.deep.equal([1.5, null, 0.5]);
    expect(column('country', ['NA', 'DE'])).to.deep.equal(['NA', 'DE']);
  });

  it('keeps codes as they are spelt', () => {
    const codes = {
      sku: ['12E3', '4711'],
      appVersion: ['1.10', '1.20'],
      bin: ['12E3', '7E1'],
      shelf: ['A1', '12E3', '1.10', 'B2'],
    };
    for (const [name, cells] of Object.entries(codes)) expect(column(name, cells), name).to.deep.equal(cells);
    expect(bodies('a.csv', 'item\n1.10\n1.20\n', {}, 'body.item')).to.deep.equal([
      '{"item":"1.10"}',
      '{"item":"1.20"}',
    ]);
  });

  it('keeps numbers as numbers, however a program pads them', () => {
    const numbers = {
      load: ['1.10', '2.25', '3'],
      ratio: ['1.0', '2.25'],
      yen: ['9.9870', '10.012'],
      dose: ['1e-05', '1.2E+04', '3'],
      price: ['1.10', '2.5'],
      userId: ['1', '2'],
    };
    for (const [name, cells] of Object.entries(numbers))
      expect(column(name, cells), name).to.deep.equal(cells.map(Number));
  });

  it('is refused where it could be either, until the scenario says which', () => {
    for (const cells of [
      ['1.9', '1.10'],
      ['500', '12E3'],
      ['5', 'tbd'],
      ['5', '#DIV/0!'],
    ]) {
      expect(() => column('x', cells))
        .to.throw(`a.csv:3: "${cells[1]}" in column "x"`)
        .and.match(/workload.columns: { "x": text }/);
      expect(column('x', cells, { columns: { x: 'text' } })).to.deep.equal(cells);
    }
    const asNumbers = { columns: { x: 'number' } };
    expect(column('x', ['1.9', '1.10', '12E3', '08'], asNumbers)).to.deep.equal([1.9, 1.1, 12_000, 8]);
    expect(() => column('x', ['5', 'tbd'], asNumbers)).to.throw('a.csv:3: "tbd" in column "x" is no number');
    expect(() => column('size', ['5'], { columns: { sise: 'text' } })).to.throw('Did you mean "size"?');
  });
});

describe('a header of two rows', () => {
  it('gives the names in its lower row', () => {
    expect(bodies('a.csv', 'id,cpu,,memory,\n,mean,top,mean,free\na,1,2,3,4\n')).to.deep.equal([
      '{"id":"a","cpu mean":1,"top":2,"memory mean":3,"free":4}',
    ]);
    expect(bodies('a.csv', 'Details,Values\nid,total\na,1\n')).to.deep.equal(['{"id":"a","total":1}']);
  });

  it('is not seen in a first row of data, and a row of units is not sent', () => {
    expect(() => bodies('a.csv', 'id,,total\na,x,N/A\nb,y,2\n')).to.throw('a.csv:2: Cell 2 has no name');
    expect(() => bodies('a.csv', 'id,total\nname,EUR\na,1\n')).to.throw(
      /a.csv:2: "EUR" .* if it holds units/,
    );
  });
});

describe('a JSON array as a workload', () => {
  const array =
    '[\r\n  { "id": 9007199254740993,\r\n    "note": "a, \\"b\\" ]", "tags": [1.50, {}] },\r\n  {"id": "b"}\r\n]\r\n';

  it('gives its items as they are written', () => {
    expect(bodies('a.json', array)).to.deep.equal([
      '{"id":9007199254740993,"note":"a, \\"b\\" ]","tags":[1.50,{}]}',
      '{"id":"b"}',
    ]);
    expect(bodies('a.json', '["a",2]', {}, 'body')).to.deep.equal(['"a"', '2']);
  });

  it('is told from lines that are batches', () => {
    expect(bodies('a.json', '[1,2]\n[3]\n', {}, 'body')).to.deep.equal(['[1,2]', '[3]']);
    expect(bodies('a.jsonl', '[1,2]\n', {}, 'body')).to.deep.equal(['[1,2]']);
  });

  it('is refused with the line of its mistake', () => {
    expect(() => bodies('a.json', array.replace('"b"}', '"b"},'))).to.throw(
      /^a.json:5: The array is not valid JSON/,
    );
    expect(() => bodies('a.json', array.replace('{"id"', '{"ID"'))).to.throw(
      /^a.json:4: Cannot find its key/,
    );
  });
});

describe('a file compressed with gzip', () => {
  it('is read as what it holds, and is refused if it is cut short', async () => {
    expect(bodies('a.csv.gz', gzipSync('id,n\na,1\n'))).to.deep.equal(['{"id":"a","n":1}']);
    const packed = gzipSync('{"time":1,"constructor":"Lotus"}\n');
    expect((await detected('in.json.gz', packed, 'team: constructor')).values).to.deep.equal([
      { team: 'Lotus' },
    ]);
    const cut = await detected('in.json.gz', packed.subarray(0, -9), 'team: constructor');
    expect([cut.code, cut.stderr]).to.deep.equal([2, 'Cannot read in.json.gz: unexpected end of file\n']);
  });
});

describe('a file for the detector', () => {
  it('has its codes, missing numbers and header of two rows read as a workload has', async () => {
    const csv = 'Details,,Values\ntime,code,cpu\n1,12E3,1.10\n2,1.10,N/A\n3,17,2.25\n';
    const { values } = await detected('in.csv', csv, 'code: code, cpu: cpu');
    expect(values.map(({ code, cpu }) => [code, cpu ?? null])).to.deep.equal([
      ['12E3', 1.1],
      ['1.10', null],
      ['17', 2.25],
    ]);
  });

  it('is refused for a column that could be either, if a rule reads it', async () => {
    const csv = 'time,build,cpu\n1,1.9,5\n2,1.10,6\n';
    const refused = await detected('in.csv', csv, 'build: build');
    expect(refused.code).to.equal(2);
    expect(refused.stderr).to.match(/in.csv:3: "1.10" .* --column "build=text"/);
    expect((await detected('in.csv', csv, 'build: build', '--column', 'build=text')).values).to.deep.equal([
      { build: '1.9' },
      { build: '1.10' },
    ]);
    expect((await detected('in.csv', csv, 'cpu: cpu')).values).to.deep.equal([{ cpu: 5 }, { cpu: 6 }]);
  });

  it('may be a JSON array', async () => {
    const events = Array.from({ length: 3000 }, (_, index) => ({ time: index, cpu: index }));
    const { values } = await detected('in.json', JSON.stringify(events, null, 2), 'cpu: cpu', '--json');
    expect(values).to.deep.equal(events.map(({ cpu }) => ({ cpu })));
  });
});
