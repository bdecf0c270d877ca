import { fileURLToPath } from 'node:url';
import type { ProcessSpec } from '../../processes/supervisor-protocol.js';

/** Compose puts this label on all that it makes, with the project's name as its value. */
export const projectLabel = 'com.docker.compose.project';

/** A process that removes every container, network and volume with the label, which is written as NAME=VALUE. */
export const sweepSpec = (label: string, env: NodeJS.ProcessEnv, log: string): ProcessSpec => ({
  command: process.execPath,
  args: [fileURLToPath(new URL('sweep-main.js', import.meta.url)), label],
  cwd: '/',
  env: { ...env, NODE_OPTIONS: undefined },
  log,
  graceMs: 0,
});
