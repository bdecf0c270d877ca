import { InputError } from '../base/errors.js';

/** EventSim runs commands with `sh`, and stops and kills them by process group with POSIX signals. */
export function refuseWindows(): void {
  if (process.platform === 'win32')
    throw new InputError(
      'EventSim does not run on Windows itself, since it needs sh and POSIX signals. ' +
        'Install Node and EventSim inside WSL, and run it there: https://learn.microsoft.com/windows/wsl/install',
    );
}
