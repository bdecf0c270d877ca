import { join } from 'node:path';
import { eventsim, orders, run } from './cli.js';
import { fixture } from './files.js';

const waiter = (adapter, habits, instances = 1) => ({
  command: `node "${fixture('waiter.js')}"`,
  adapter,
  instances,
  env: { ACTOR: JSON.stringify(habits) },
});

/** Three steps in a row. They take 10 ms; 60 ms, `atOnce` at a time; and 5 ms. */
export const runWaiters = ({ count, rate, adapter = 'proxy', instances = 1, atOnce = 1, within = '30s' }) =>
  run({
    components: {
      check: waiter(adapter, { from: 'in', to: 'checked', ms: 10 }),
      price: waiter(adapter, { from: 'checked', to: 'priced', ms: 60, prefetch: atOnce }, instances),
      store: waiter(adapter, { from: 'priced', ms: 5 }),
    },
    workload: orders(count, { rate }),
    lifecycle: { key: 'body.id', endsAt: ['store'], within },
  });

export const predicted = async ({ folder }, ...flags) =>
  JSON.parse((await eventsim(['predict', join(folder, 'out'), '--json', ...flags])).stdout);
