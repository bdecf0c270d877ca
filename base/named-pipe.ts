import { execFileSync } from 'node:child_process';
import { constants, openSync } from 'node:fs';

/** For the system's own programs, which a user's PATH need not have. */
export const systemEnv = { PATH: `/usr/bin:/bin:${process.env.PATH ?? ''}` };

/** Makes a named pipe, and opens it for reading without waiting for a writer. Node cannot make one itself. */
export function openNewPipe(path: string): number {
  execFileSync('mkfifo', ['-m', '600', path], { stdio: 'pipe', env: systemEnv });
  return openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
}
