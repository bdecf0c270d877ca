import { expect } from 'chai';
import { withSession } from '#dist/cli/with-session.js';
import { loadSettings } from '#dist/runtime/settings.js';
import { loadScenario } from '#dist/simulation/actions/load-scenario.js';
import { silentProgress } from '#dist/simulation/render/progress.js';
import { bugFile, bugs, withPython } from '../support/bugs.js';
import { pathWithPython } from '../support/python.js';

async function verdictsOf(path, runs) {
  const scenario = await loadScenario(path);
  const options = {
    settings: loadSettings(),
    signal: new AbortController().signal,
    progress: silentProgress,
  };
  return withSession(options, async (session) => {
    const verdicts = [];
    while (verdicts.length < runs)
      verdicts.push((await session.run(scenario, session.temporaryFolder())).verdict);
    return verdicts;
  });
}

describe('exploring within the default budget', function () {
  const path = process.env.PATH;
  before(() => (process.env.PATH = pathWithPython()));
  after(() => (process.env.PATH = path));
  this.timeout(600_000);

  for (const [bug, [cause, symptom]] of Object.entries(bugs)) {
    it(`finds ${bug} with its cause, and that fails again in 10 of 10 runs`, async () => {
      const { code, findings } = await withPython(['explore', bugFile(bug)]);
      for (const each of findings)
        console.log(
          `      trial ${each.foundAtTrial}: ${each.cause} (${each.name}; ${each.events} events; ${each.diagnosis.map((found) => found.symptom).join(', ')})`,
        );
      const finding = findings.find((each) => cause.test(each.cause));
      expect([code, finding !== undefined]).to.deep.equal([1, true]);
      expect(await verdictsOf(finding.scenario, 10)).to.deep.equal(Array(10).fill('fail'));
      if (symptom) expect(finding.diagnosis.map((found) => found.symptom)).to.include(symptom);
    });

    it(`finds nothing in the twin of ${bug}, and decides every trial`, async () => {
      const { findings, matrix, pairs, untried, elapsedMs } = await withPython([
        'explore',
        bugFile(`${bug}-fixed`),
      ]);
      const those = (wanted) => matrix.filter(({ result }) => result === wanted);
      console.log(
        `      ${those('survived').length} survived and ${untried} untried in ${elapsedMs} ms; pairs ${JSON.stringify(pairs)}`,
      );
      expect([
        findings.map(({ cause: found, name }) => `${found} (${name})`),
        those('undecided'),
        pairs.undecided,
      ]).to.deep.equal([[], [], 0]);
      expect(those('survived').length).to.be.above(10);
    });
  }

  it('gives three findings for three bugs in one worker', async () => {
    const { findings } = await withPython(['explore', bugFile('three-bugs')]);
    const found = ['closed-channel', 'cancelled-consumer', 'junk-crash'].map(
      (bug) => findings.filter(({ cause }) => bugs[bug][0].test(cause)).length,
    );
    expect([findings.length, found]).to.deep.equal([3, [1, 1, 1]]);
  });
});
