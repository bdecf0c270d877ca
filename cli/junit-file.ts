import { parseArgs } from 'node:util';
import { isOurJunit, unfinishedJunit } from '../simulation/render/junit.js';
import { writeOutputFile } from './output-file.js';

/** Does nothing if no file was asked for. */
export function writeJunit(path: string | undefined, xml: () => string): void {
  if (path !== undefined) writeOutputFile('--junit', path, xml(), isOurJunit);
}

/** For a command line that was refused: replaces an earlier run's JUnit file with one that says that no run finished. */
export function writeJunitOfRefused(args: string[]): void {
  const { junit } = parseArgs({ args, options: { junit: { type: 'string' } }, strict: false }).values;
  if (
    typeof junit === 'string' &&
    !junit.startsWith('-') &&
    ['run', 'report', 'explore'].includes(args[0] ?? '')
  )
    writeJunit(junit, () => unfinishedJunit('eventsim'));
}
