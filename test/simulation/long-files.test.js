import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { filledLinesOf, hasMoreLines } from '#dist/base/files/long-text.js';
import { readLongText } from '#dist/base/files/text-file.js';
import { encodeBodies } from '#dist/simulation/workload/encoding.js';
import { EventStore } from '#dist/simulation/workload/event-store.js';
import { eventsOf } from '#dist/simulation/workload/events.js';
import { itemsOfArray } from '#dist/simulation/workload/files/json-array.js';
import { parseTable } from '#dist/simulation/workload/files/table.js';
import { folderWith } from '../support/files.js';

const lifecycle = { key: 'body.id', keys: { queues: {} }, endsAt: [] };
const specOf = (source) => ({ to: { queue: 'q' }, properties: {}, ...source });

/** For each form, how a workload names such a file, and the file that holds these bodies. */
const forms = {
  'a.jsonl': ['file', (bodies) => bodies.map((body) => JSON.stringify(body)).join('\r\n')],
  'a.json': ['file', (bodies) => `[${bodies.map((body) => JSON.stringify(body)).join(',\r\n')}]`],
  'a.csv': ['file', (bodies) => `id,note\r\n${bodies.map(({ id, note }) => `${id},"${note}"`).join('\r\n')}`],
  'samples.jsonl': ['samples', (bodies) => bodies.map((body) => JSON.stringify({ body })).join('\r\n')],
};

describe('a long workload file', () => {
  const bodiesOf = (count, note) => Array.from({ length: count }, (_, n) => ({ id: `e${n}`, note }));

  for (const [name, [option, textOf]] of Object.entries(forms)) {
    it(`need not fit in the heap, as ${name}`, () => {
      const folder = folderWith({ [name]: textOf(bodiesOf(1000, `ж${'x'.repeat(25_000)}`)) });
      const script = `
        import { eventsOf } from '${import.meta.resolve('#dist/simulation/workload/events.js')}';
        let count = 0;
        for (const event of eventsOf(...${JSON.stringify([specOf({ [option]: name }), { folder, lifecycle }])})) count++;
        console.log(count);`;
      const args = ['--max-old-space-size=40', '--input-type=module', '-e', script];
      expect(String(execFileSync(process.execPath, args, { timeout: 120_000 }))).to.equal('1000\n');
    });

    it(`gives every body, and the line of a late mistake before any event, as ${name}`, () => {
      const bodies = bodiesOf(3000, '山田, 😀 ]'.repeat(50));
      const read = (text) =>
        eventsOf(specOf({ [option]: name }), { folder: folderWith({ [name]: text }), lifecycle });
      expect(Array.from(read(textOf(bodies)), ({ content }) => JSON.parse(content))).to.deep.equal(bodies);
      const broken = textOf(bodies).replace(/.*e2990.*/, 'x,y,z');
      expect(() => read(broken).next()).to.throw(`${name}:${name === 'a.csv' ? 2992 : 2991}: `);
    });
  }

  it('is refused if it ends in the middle of a character', () => {
    const folder = folderWith({ 'a.jsonl': Buffer.from(`${'1\n'.repeat(50_000)}ж`).subarray(0, -1) });
    expect(() => readLongText(join(folder, 'a.jsonl'))).to.throw('it is not UTF-8');
  });
});

describe('a text in pieces', () => {
  const outcomeOf = (read, pieces) => {
    try {
      return read(pieces);
    } catch (error) {
      return error.message;
    }
  };
  const readsAsWhole = (start, tokens, read) =>
    fc.assert(
      fc.property(fc.array(fc.constantFrom(...tokens), { maxLength: 12 }), (chosen) => {
        const text = start + chosen.join('');
        expect(outcomeOf(read, Array.from(text))).to.deep.equal(outcomeOf(read, [text]));
      }),
      { seed: 21, numRuns: 500 },
    );
  const breaks = ['\n', '\r', '\r\n', ' '];

  it('has the same lines wherever it is cut', () => {
    readsAsWhole('', ['a', ...breaks], (text) => [...filledLinesOf(text), hasMoreLines(text, 2)]);
  });

  it('has the same rows, or the same mistake', () => {
    const tokens = ['1,ж', '"a""\n",2', '"', '\u00a0', ...breaks];
    readsAsWhole('a,b\n', tokens, (text) => [...parseTable(text, 'a.csv', []).rows]);
  });

  it('has the same items, or the same mistake', () => {
    const tokens = ['1,', '"a,\\"]",', '{"a":[1,2]},', '0]', '0]', ',', '}', ...breaks];
    readsAsWhole('[', tokens, (text) => [...(itemsOfArray(text, 'a.json') ?? ['lines'])]);
  });
});

describe("encoding a workload's bodies", () => {
  function rewrites(source) {
    const spec = specOf({ template: { id: '${n}' }, count: 300, ...source });
    const events = new EventStore(eventsOf(spec, { folder: '.', lifecycle }));
    let count = 0;
    events.forEach = () => count++;
    encodeBodies(events, [], undefined);
    return count;
  }

  it('writes the events anew only if one of them changes', () => {
    expect(rewrites({})).to.equal(0);
    expect(rewrites({ properties: { contentEncoding: 'utf-8' } })).to.equal(0);
    expect(rewrites({ properties: { contentEncoding: "${n == 300 ? 'gzip' : 'utf-8'}" } })).to.equal(1);
    expect(rewrites({ schemaId: 7 })).to.equal(1);
  });
});
