import { execFileSync } from 'node:child_process';
import { constants, openSync } from 'node:fs';

/** The environment in which to run standard programs such as `mkfifo`, since a user's PATH may not include them. */
export const systemEnv = { PATH: `/usr/bin:/bin:${process.env.PATH ?? ''}` };

/** Creates a named pipe, and opens it for reading without waiting for a writer. Node has no API to create one. */
export function openNewPipe(path: string): number {
  execFileSync('mkfifo', ['-m', '600', path], { stdio: 'pipe', env: systemEnv });
  return openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
}
