import { join } from 'node:path';
import { eventsim } from './cli.js';
import { folderWith, root } from './files.js';
import { pathWithPython } from './python.js';

export const bugs = [
  'early-ack',
  'auto-ack',
  'no-confirms',
  'double-effect',
  'transient',
  'no-resubscribe',
  'memory-join',
  'poison-loop',
  'two-faults',
  'closed-channel',
  'cancelled-consumer',
  'junk-crash',
];

export const bugFile = (name) => join(root, `sut-example/bugs/${name}.yaml`);

export async function withPython(args) {
  const { code, stdout, stderr } = await eventsim([...args, '--json', '--out', join(folderWith(), 'out')], {
    env: { PATH: pathWithPython() },
  });
  if (stdout === '') throw new Error(stderr);
  return { code, ...JSON.parse(stdout) };
}
