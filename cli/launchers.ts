import { fileURLToPath } from 'node:url';
import type { Launchers } from '../simulation/testbed/instruments/launchers.js';

const main = fileURLToPath(new URL('main.js', import.meta.url));

/** How a run starts EventSim's other programs. `simulation/` may not import them, so it is given their paths. */
export const launchers: Launchers = {
  tool: [main, 'tool'],
  proxy: [main, 'proxy'],
  detector: [main, 'detect'],
  register: new URL('../adapters/probe/register.js', import.meta.url).href,
};
