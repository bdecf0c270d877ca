import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { settingsFrom } from '#dist/cli/settings.js';
import { readPrices } from '#dist/cli/prices.js';
import { readTextFile } from '#dist/base/files/text-file.js';
import { loadScenario } from '#dist/simulation/actions/load-scenario.js';
import { eventsOf } from '#dist/simulation/workload/events.js';
import { readMetamodelFiles } from '#dist/tool/model/metamodels/files.js';
import { parseRuleSet } from '#dist/tool/situations/rule-set.js';
import { eventsim } from '../support/cli.js';
import { jsonLines } from '../support/detect.js';
import { folderWith, root } from '../support/files.js';

const saved = (name, content) => join(folderWith({ [name]: content }), name);
const example = (path) => readFileSync(join(root, 'sut-example', path), 'utf8');

describe('a YAML file as people save it', () => {
  const savings = {
    'a BOM and CRLF': (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`,
    'spaces at the ends of lines, and blank ones': (text) => text.replaceAll('\n', '  \n\n'),
    'a comment in Japanese, and no last line end': (text) => `# 注文\n---\n${text.trimEnd()}`,
  };
  const kinds = {
    scenario: [
      example('orders/crash.yaml'),
      async (path) => {
        const { name, system, workload, lifecycle, faults } = await loadScenario(path);
        return JSON.stringify({ name, system, workload, lifecycle, faults });
      },
    ],
    rules: [
      example('situations/squid.yaml'),
      (path) => parseRuleSet(readTextFile(path), path).rules.map(({ signature }) => signature),
    ],
    metamodel: [example('sensors/sensors.yaml'), (path) => readMetamodelFiles(path).at(-1).descriptor],
    settings: ['system: 商店\nport: 9000\nretention: 2 min\n', (config) => settingsFrom({ config })],
  };
  for (const [kind, [text, read]] of Object.entries(kinds)) {
    it(`gives the same ${kind}`, async () => {
      const clean = await read(saved('clean.yaml', text));
      for (const [how, save] of Object.entries(savings))
        expect(await read(saved('мой файл.yaml', save(text))), how).to.deep.equal(clean);
    });
  }

  it('keeps the digits of a version among the settings', async () => {
    const version = async (text) =>
      (await settingsFrom({ config: saved('s.yaml', `systemVersion: ${text}`) })).systemVersion;
    expect(await Promise.all(['1.10', '2', '007'].map(version))).to.deep.equal(['1.10', '2', '007']);
  });

  const mistakes = [
    ['a no-break space', ['name: orders', 'name:\u00a0orders'], /:2: .*no-break space/],
    ['one in an expression', ['body.orderId', 'body.orderId\u00a0+ ""'], /lifecycle.key: .*no-break space/],
    ['a number in quotes', ['seed: 7', 'seed: "7"'], /:3: seed: Write the number with no quotes/],
    ['a key with no value', ['seed: 7', 'seed:'], /:3: seed: It has no value/],
  ];
  for (const [what, change, message] of mistakes) {
    it(`is told of ${what}`, async () => {
      const path = saved('s.yaml', example('orders/crash.yaml').replace(...change));
      expect(await loadScenario(path).catch(String)).to.match(message);
    });
  }
});

describe('a table as people save it', () => {
  const rows = [
    ['time', 'orderId', 'price', 'name'],
    ['2020-01-31T10:00:00Z', '007', '1234.5', '山田, 太郎'],
    ['2020-01-31T10:00:01Z', '1234567890123456789', '-0.25', 'Zoë'],
  ];
  const lines = (delimiter, cell = (text) => text, header = cell) =>
    rows.map((row, index) => row.map(index === 0 ? header : cell).join(delimiter));
  const quote = (text) => `"${text}"`;
  const german = (text) =>
    text
      .replace(/^(\d)(\d{3})\./, '$1_$2.')
      .replace(/\.(?=\d+$)/, ',')
      .replace('_', '.');
  const savings = {
    'quoted cells': lines(',', quote).join('\n'),
    'a BOM, tabs and CRLF': `\ufeff${lines('\t').join('\r\n')}\r\n`,
    'semicolons and decimal commas': lines(';', german).join('\n'),
    'a title and blank rows': `Orders of May;;;\n;;;\n${lines(';').join('\n\n')}\n;;;\n`,
    'a header in capitals, with stray spaces': lines(
      '\t',
      undefined,
      (name) => ` ${name.toUpperCase()} `,
    ).join('\n'),
    'a header in words, and a typeset minus': lines(';')
      .join('\n')
      .replace('orderId', 'Order ID')
      .replace(';-', ';\u2212'),
  };
  const rules = 'rules: { each: { by: orderId, values: { price: price, name: it.name } } }';

  for (const [how, text] of Object.entries(savings)) {
    it(`gives the same workload, prices and situations with ${how}`, async () => {
      const cwd = folderWith({ 'заказы 1.csv': text, 'rules.yaml': rules });
      const properties = { headers: { of: '${body.time} ${body.price} ${body.name}' } };
      const events = [
        ...eventsOf(
          { file: 'заказы 1.csv', to: { queue: 'q' }, properties },
          { folder: cwd, lifecycle: { key: 'body.orderId', keys: { queues: {} }, endsAt: [] } },
        ),
      ];
      expect(events.map(({ content }) => content.toString())).to.deep.equal([
        '{"time":"2020-01-31T10:00:00Z","orderId":"007","price":1234.5,"name":"山田, 太郎"}',
        '{"time":"2020-01-31T10:00:01Z","orderId":"1234567890123456789","price":-0.25,"name":"Zoë"}',
      ]);
      expect(readPrices(join(cwd, 'заказы 1.csv'), 'price,price').map(({ x }) => x)).to.deep.equal([
        1234.5, -0.25,
      ]);
      const { stdout } = await eventsim(['detect', 'rules.yaml', '--input', 'заказы 1.csv'], { cwd });
      expect(jsonLines(stdout).map(({ time, key, values }) => ({ time, ...key, ...values }))).to.deep.equal([
        { time: Date.UTC(2020, 0, 31, 10), orderId: '007', price: 1234.5, name: '山田, 太郎' },
        { time: Date.UTC(2020, 0, 31, 10, 0, 1), orderId: '1234567890123456789', price: -0.25, name: 'Zoë' },
      ]);
    });
  }

  it('is refused where two columns could be the one that is meant', () => {
    expect(() => readPrices(saved('p.csv', 'Price,PRICE\n1,2\n3,4\n'), 'price,PRICE')).to.throw(
      /both "Price" and "PRICE" could be "price"/,
    );
  });

  it('has a row of units skipped by name, and not taken for an event of today', async () => {
    const cwd = folderWith({
      'in.csv': lines(';').toSpliced(1, 0, ';;EUR;').join('\n'),
      'rules.yaml': rules,
    });
    const { stdout, stderr } = await eventsim(['detect', 'rules.yaml', '--input', 'in.csv'], { cwd });
    expect(jsonLines(stdout)).to.have.length(2);
    expect(stderr).to.match(/in.csv:2: skipped: its time/);
  });
});
