import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { bugFile, bugs, withPython } from '../support/bugs.js';

describe('three minutes of exploring', () => {
  for (const bug of bugs) {
    it(`find ${bug}, with at most two faults that fail again in 9 of 10 runs`, async () => {
      const { code, findings } = await withPython(['explore', bugFile(bug), '--budget', '3m']);
      expect(code).to.equal(1);
      const [{ scenario, faults, name, events, foundAtTrial }] = findings;
      const needsItsOwn = faults.some((fault) => 'restartBroker' in fault);
      const again = async () =>
        withPython(['run', scenario, ...(needsItsOwn ? [] : ['--broker', await freshBroker()])]);
      let failed = 0;
      for (let run = 0; run < 10; run++) failed += Number((await again()).verdict === 'fail');
      console.log(
        `      trial ${foundAtTrial}: ${name}; ${faults.length} faults, ${events} events; ${failed} of 10; ${findings.length} findings`,
      );
      expect(faults.length).to.be.within(1, 2);
      expect(failed).to.be.at.least(9);
    }).timeout(600_000);

    it(`find nothing in the twin of ${bug}`, async () => {
      const { findings, matrix, pairs } = await withPython([
        'explore',
        bugFile(`${bug}-fixed`),
        '--budget',
        '3m',
      ]);
      const survived = matrix.filter(({ result }) => result === 'survived').length;
      console.log(
        `      ${survived} cells survived, ${matrix.filter(({ result }) => result === 'undecided').length} undecided; pairs ${JSON.stringify(pairs)}`,
      );
      expect(findings).to.deep.equal([]);
      expect(survived).to.be.above(10);
    });
  }
});
