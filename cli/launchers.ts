import { fileURLToPath } from 'node:url';
import type { Launchers } from '../simulation/testbed/instruments/launchers.js';

const main = fileURLToPath(new URL('main.js', import.meta.url));

export const launchers: Launchers = {
  tool: [main, 'tool'],
  proxy: [main, 'proxy'],
  detector: [main, 'detect'],
  register: new URL('../adapters/probe/register.js', import.meta.url).href,
};
