import { runWithStore, usePostgres } from '../support/stores.js';
import { testEach } from './stagings/staging.js';
import stagings from './stagings/stores.js';

describe('with a database', () => {
  const store = usePostgres();
  testEach(stagings, async ({ changes, effect }, faults) => {
    const run = await runWithStore(store.url, { ...changes, faults });
    effect(run, await store.shipped());
    return run;
  });
});
