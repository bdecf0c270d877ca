// One component of the correlation example: `node main.js XStdDev`. It is plain amqplib, and knows nothing of EventSim.
import { join } from 'node:path';
import amqp from 'amqplib';
import { handlers } from './components.js';
import { Join } from './join.js';
import { serveFragile, serveHardened } from './modes.js';
import { Store } from './store.js';
import { inputs, isName } from './topology.js';

const name = process.argv[2] ?? '';
const { AMQP_URL = 'amqp://localhost', MODE = 'hardened', STORE = 'prices.jsonl', STATE = '.' } = process.env;
if (!isName(name)) throw new Error(`Name one of ${Object.keys(inputs).join(', ')}`);
if (MODE !== 'fragile' && MODE !== 'hardened') throw new Error('MODE is fragile or hardened');

const handle = handlers({
  store: new Store(STORE),
  join: new Join(MODE === 'hardened' ? join(STATE, `${name}.jsonl`) : undefined),
  resultsFile: join(STATE, 'results.jsonl'),
  rate: 0.92,
})[name];

const connection = await amqp.connect(AMQP_URL, { noDelay: true });
await (MODE === 'hardened' ? serveHardened : serveFragile)(connection, name, handle);
