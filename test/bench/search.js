import { withSession } from '#dist/cli/with-session.js';
import { loadSettings } from '#dist/runtime/settings.js';
import { draw } from '#dist/base/draw.js';
import { Trials } from '#dist/simulation/explore/trials.js';
import { silentProgress } from '#dist/simulation/render/progress.js';
import { loadScenario } from '#dist/simulation/actions/load-scenario.js';
import { bugFile, bugs } from '../support/bugs.js';
import { folderWith } from '../support/files.js';
import { pathWithPython } from '../support/python.js';
import { spread } from './turns.js';

const mostTrials = 20;

/** The explorer's kinds of fault, one or two to a trial, at any component and any moment of the workload. */
function randomFaults(salt) {
  const pick = (what, items) => items[Math.floor(draw(salt, what) * items.length)];
  return pick('count', [[1], [1, 2]]).map((number) => {
    const component = pick(`component ${number}`, ['billing', 'shipping']);
    const fault = pick(`kind ${number}`, [
      { kill: { component } },
      { disconnect: { component } },
      { loseAck: { component } },
      { loseConfirm: { component } },
      { duplicate: { to: component, count: 1 } },
      { delay: { to: component, count: 1, by: '250ms' } },
      { restartBroker: { how: 'kill' } },
    ]);
    return { entry: { ...fault, at: `${Math.floor(400 * draw(salt, `at ${number}`))}ms` } };
  });
}

/** How many trials a random search takes to its first failure. `test/slow/explore.slow.js` prints the explorer's. */
export default async function search() {
  process.env.PATH = pathWithPython();
  const options = {
    settings: loadSettings(),
    signal: new AbortController().signal,
    progress: silentProgress,
  };
  return withSession(options, async (session) => {
    const results = {};
    for (const bug of Object.keys(bugs)) {
      const trials = new Trials(await loadScenario(bugFile(bug)), session, {
        folder: folderWith(),
        budgetMs: 3_600_000,
        brokerUrl: '',
      });
      let hasFailed = false;
      while (!hasFailed && trials.count < mostTrials)
        hasFailed =
          (await trials.run({ name: bug, faults: randomFaults(`${bug} ${trials.count}`) })).report.verdict ===
          'fail';
      results[`randomTrials ${bug}`] = spread([hasFailed ? trials.count : Infinity]);
      console.error(`${bug}: ${hasFailed ? 'found at' : 'not found in'} ${trials.count}`);
    }
    return results;
  });
}
