// `npm run bench -- [--json] [PART…]`. The sides of each ratio are measured in one run, by turns.
import { parseArgs } from 'node:util';
import { stopBroker } from '../support/broker.js';

// `explore`, `runs` and `verdicts` take several minutes each, and are measured only when they are named.
const parts = ['probe', 'tool', 'proxy', 'postgres', 'example', 'snapshot', 'situations', 'prediction'];
const { values, positionals } = parseArgs({ options: { json: { type: 'boolean' } }, allowPositionals: true });
const spread = {};
try {
  for (const part of positionals.length > 0 ? positionals : parts) {
    console.error(`Measuring ${part}`);
    Object.assign(spread, await (await import(`./${part}.js`)).default());
  }
} finally {
  await stopBroker();
}
const medians = Object.fromEntries(Object.entries(spread).map(([name, { median }]) => [name, median]));
if (values.json) console.log(JSON.stringify({ ...medians, spread }));
else console.table(spread);
