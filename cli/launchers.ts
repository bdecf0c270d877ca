import { fileURLToPath } from 'node:url';
import type { Launchers } from '../simulation/testbed/launchers.js';

export const launchers: Launchers = {
  tool: [fileURLToPath(new URL('main.js', import.meta.url)), 'tool'],
  register: new URL('../adapters/probe/register.js', import.meta.url).href,
};
