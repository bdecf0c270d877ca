import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { lock } from 'proper-lockfile';
import { until } from '../../../base/clock.js';
import { codeOf, InputError, messageOf } from '../../../base/errors.js';

/**
 * A killed detector leaves its lock behind. The next one takes it over once it has not been refreshed for this
 * long.
 */
const staleMs = 5000;
const timeoutMs = 8000;

/** Locks the state folder until the process ends. Two detectors in one folder would delete each other's files. */
export async function lockFolder(folder: string, onLost: () => void, signal: AbortSignal): Promise<void> {
  const attempt = async (): Promise<boolean> => {
    try {
      mkdirSync(folder, { recursive: true });
      await lock(folder, {
        lockfilePath: join(folder, 'lock'),
        stale: staleMs,
        update: 1000,
        onCompromised: onLost,
      });
      return true;
    } catch (error) {
      if (codeOf(error) === 'ELOCKED') return false;
      throw new InputError(`Cannot lock the detector's state in ${folder}: ${messageOf(error)}.`);
    }
  };
  if (!(await until(attempt, { timeoutMs, everyMs: 250, signal })))
    throw new InputError(
      `Another detector keeps its state in ${folder}. Stop it, or give this one its own --data-dir.`,
    );
}
