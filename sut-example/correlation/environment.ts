import { join } from 'node:path';
import { handlers } from './components.js';
import { Join } from './join.js';
import type { Handler } from './modes.js';
import { Store } from './store.js';
import type { Name } from './topology.js';

const { STORE = 'prices.jsonl', STATE = '.' } = process.env;

/** A component's work, on the files that the environment names. */
export const handlerOf = (name: Name, keepsHalves: boolean): Handler =>
  handlers({
    store: new Store(STORE),
    join: new Join(keepsHalves ? join(STATE, `${name}.jsonl`) : undefined),
    resultsFile: join(STATE, 'results.jsonl'),
    rate: 0.92,
  })[name];
