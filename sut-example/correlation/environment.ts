import { join } from 'node:path';
import { handlers } from './components.js';
import { Join } from './join.js';
import type { Handler } from './modes.js';
import { PriceStore } from './store.js';
import type { Name } from './topology.js';

const { STORE = 'prices.jsonl', STATE = '.' } = process.env;

/**
 * The handler of one component, using the files that $STORE and $STATE name. With `keepsHalves`, a join saves its
 * state.
 */
export const handlerOf = (name: Name, keepsHalves: boolean): Handler =>
  handlers({
    store: new PriceStore(STORE),
    join: new Join(keepsHalves ? join(STATE, `${name}.jsonl`) : undefined),
    resultsFile: join(STATE, 'results.jsonl'),
    rate: 0.92,
  })[name];
