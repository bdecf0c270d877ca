import { flaws, survivals } from '../simulation/stagings/nodes.js';
import { testEach } from '../simulation/stagings/staging.js';
import { clusterShop, useSession } from '../support/cluster.js';

/** `SEEDS=1-20` gives the whole sweep. */
const [first, last = first] = (process.env.SEEDS ?? '1').split('-').map(Number);

describe('the faults on a cluster', () => {
  const run = useSession();
  for (let seed = first; seed <= last; seed++) {
    async function runAndCheck({ changes, effect }, faults) {
      const result = await run(clusterShop({ ...changes, seed, faults }));
      effect(result);
      return result;
    }
    describe(`are survived by a correct application, with seed ${seed}`, () =>
      testEach(survivals, runAndCheck));
    describe(`bring out a flaw, with seed ${seed}`, () => testEach(flaws, runAndCheck));
  }
});
