// `npm run bench -- [--json] [PART…]`. The sides of each ratio are measured in one run, by turns.
import { Console } from 'node:console';
import { parseArgs } from 'node:util';
import { stopBroker } from '../support/broker.js';

// `explore` and `verdicts` take many minutes each, and are measured only when they are named.
const parts = [
  'probe',
  'tool',
  'proxy',
  'traffic',
  'example',
  'runs',
  'startup',
  'postgres',
  'snapshot',
  'situations',
  'prediction',
];
const { values, positionals } = parseArgs({ options: { json: { type: 'boolean' } }, allowPositionals: true });
// With --json, standard output has nothing but the JSON.
const progress = new Console(values.json ? process.stderr : process.stdout);
const spread = {};
try {
  for (const part of positionals.length > 0 ? positionals : parts) {
    console.error(`Measuring ${part}`);
    const results = await (await import(`./${part}.js`)).default();
    Object.assign(spread, results);
    progress.table(results);
  }
} finally {
  await stopBroker();
}
const medians = Object.fromEntries(Object.entries(spread).map(([name, { median }]) => [name, median]));
if (values.json) console.log(JSON.stringify({ ...medians, spread }));
