import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { eventsim } from '../support/cli.js';
import { folderWith } from '../support/files.js';

const many = (count, each, between = '') => Array.from({ length: count }, (_, n) => each(n)).join(between);

const scenario = ({ components = 'a: { command: x }', workload = 'template: x, count: 1', rest = '' }) => ({
  's.yaml':
    `system: { name: shop, components: { ${components} } }\nlifecycle: { endsAt: a }\n` +
    `workload: { ${workload}, to: { queue: q } }\n${rest}`,
});
const run = (changes, files) => [['run', 's.yaml'], { ...scenario(changes), ...files }];
const template = (value, count = 1) => run({ workload: `template: ${value}, count: ${count}` });
const workload = (name, text) => run({ workload: `file: ${name}` }, { [name]: text });
const detect = (rules, text = '{}\n') => [
  ['detect', 'r.yaml', '--input', 'in'],
  { 'r.yaml': rules, in: text },
];
const codegen = (name, text) => [['codegen', name, '--out', 'out'], { [name]: text }];
const classes = (text) => codegen('m.yaml', `name: m\nversion: 1\nclasses:\n${text}`);
const pepa = (text) => [['pepa', 'm.pepa'], { 'm.pepa': text }];
const laughs = many(9, (n) => `l${n + 1}: &l${n + 1} [${many(9, () => `*l${n}`, ', ')}]`, ', ');

const cases = [
  ['a YAML file of 20 MB', () => run({ rest: '# 4567890\n'.repeat(2e6) }), /s.yaml is larger than 1 MiB/],
  ['lists 100,000 deep', () => template('['.repeat(1e5) + ']'.repeat(1e5)), /nested more than 100 deep/],
  ['lists 200 deep', () => template('['.repeat(200) + ']'.repeat(200)), /nested more than 100 deep/],
  ['a list that contains itself', () => template('&me [*me]'), /nested more than 100 deep/],
  ['aliases that multiply', () => template(`{ l0: &l0 x, ${laughs} }`), /alias count/],
  [
    'a key repeated among 80,000',
    () => template(`{ ${many(8e4, (n) => `k${n}: 1`, ',')}, k7: 2 }`),
    /"k7" is here twice/,
  ],
  [
    '20,000 faults',
    () => run({ rest: `faults:\n${'- kill: { component: a }\n'.repeat(2e4)}` }),
    /more than 1000 entries/,
  ],
  [
    'too many instances',
    () => run({ components: many(6, (n) => `c${n}: { command: x, instances: 200 }`, ',') }),
    /at most 1000 instances/,
  ],
  [
    'a long expression',
    () => run({ rest: `expect: ${many(3e4, () => 'lifecycles.lost == 0', ' && ')}` }),
    /longer than 10000 characters/,
  ],
  [
    'a deep expression',
    () => run({ rest: `expect: ${'('.repeat(4000)}true${')'.repeat(4000)}` }),
    /nested more than 250 deep/,
  ],
  [
    'a wait of a year',
    () => run({ rest: 'faults: { kill: { component: a }, at: 365d }' }),
    /at most 24 days/,
  ],
  [
    'a billion a second',
    () => run({ workload: 'template: x, count: 1, rate: 1000000000/s' }),
    /to 1000000\/s/,
  ],
  ['a billion events', () => template('x', 1e9), /workload.count: .*2000000/],
  ['bodies of 20 GB in all', () => template('x'.repeat(1e4), 2e6), /more than 1 GiB/],
  ['3 million JSON lines', () => workload('w.jsonl', '1\n'.repeat(3e6)), /more than 2000000 events/],
  ['3 million rows', () => workload('w.csv', `a,b\n${'1,2\n'.repeat(3e6)}`), /more than 2000000 rows/],
  [
    '100,000 columns',
    () => workload('w.csv', `${many(1e5, (n) => `c${n}`, ',')}\n`),
    /more than 2000 columns/,
  ],
  [
    'a quote that is never closed',
    () => workload('w.csv', `a,b\n"${'x'.repeat(3e7)}`),
    /w.csv: .*row is longer than 1 MiB/,
  ],
  [
    '2,000 rules',
    () => detect(`rules:\n${many(2000, (n) => `  r${n}: { where: a > 1 }\n`)}`),
    /from 1 to 1000 rules/,
  ],
  [
    'an event 100,000 deep',
    () => detect('rules: { r: {} }', `${'{"a":'.repeat(1e5)}1${'}'.repeat(1e5)}`),
    /nested more than 100 deep/,
  ],
  ['a line of 50 MB', () => detect('rules: { r: {} }', 'x'.repeat(5e7)), /longer than 1048576 characters/],
  ['5,000 classes', () => classes(many(5000, (n) => `  C${n}: {}\n`)), /2000 classes/],
  ['XML 100,000 deep', () => codegen('m.ecore', '<a>'.repeat(1e5) + '</a>'.repeat(1e5)), /m.ecore.*nested/],
  [
    'a PEPA model of a billion states',
    () => pepa(`A = (a, 1).B; B = (b, 1).A;\n${many(30, () => 'A', ' <> ')}`),
    /--max-states/,
  ],
];

describe('past a limit, the refusal is clear, and fits in 256 MB of heap and a minute', () => {
  const capped = (args, cwd) =>
    eventsim(args, { cwd, env: { NODE_OPTIONS: '--max-old-space-size=256' }, timeout: 60_000 });

  for (const [what, make, message] of cases) {
    it(`for ${what}`, async () => {
      const [args, files] = make();
      const { code, stderr } = await capped(args, folderWith(files));
      expect(stderr).to.match(message).and.not.include('EventSim itself failed');
      expect([code, stderr.length < 1000]).to.deep.equal([2, true]);
    });
  }

  it('for a file of 10 GB', async () => {
    const [args, files] = workload('w.jsonl', '');
    const cwd = folderWith(files);
    truncateSync(join(cwd, 'w.jsonl'), 1e10);
    const { code, stderr } = await capped(args, cwd);
    expect([code, /larger than 256 MiB/.test(stderr)]).to.deep.equal([2, true]);
  });
});
