import { nowMs, until } from '../../../base/clock.js';
import { InputError } from '../../../base/errors.js';
import { plain } from '../../../base/text.js';
import type { Worker } from '../../testbed/fleet/worker.js';
import type { Watcher } from './watcher.js';

/** A program that has connected may yet declare a queue, or begin to consume. */
const startQuietMs = 1000;

/** A component died, or did not connect. `trouble` ends with its log. */
export class StartFailure extends InputError {
  /** It may have looked for the broker at `localhost:5672`. */
  readonly mayWantUsualPort: boolean;

  constructor(what: string, trouble: string, advice?: string, isLazy = false) {
    super(`${what} ${trouble}${advice === undefined ? '' : `\n${advice}`}`);
    this.mayWantUsualPort =
      isLazy ||
      /\b5672\b|AMQPConnectionError|ECONNREFUSED|Connection refused|Connection to transport failed/i.test(
        trouble,
      );
  }
}

export function assertNoneDied(workers: readonly Worker[], watcher: Watcher, when: string): void {
  const dead = workers.find(({ deaths }) => deaths.length > 0);
  if (dead)
    throw new StartFailure(`${plain(dead.name)} ${dead.deaths[0]?.how} ${when}.`, watcher.troubleOf(dead));
}

/** Resolves when each has shown a sign of life, and they have stopped declaring. Throws if one dies, or shows none. */
export async function startServices(
  services: readonly Worker[],
  watcher: Watcher,
  readyWithinMs: number,
  signal: AbortSignal,
): Promise<void> {
  for (const worker of services) worker.start();
  const isSilent = ({ name }: Worker): boolean => {
    const { usesBroker, dependencies, ports, hasFinished } = watcher.of(name);
    return !usesBroker && !hasFinished && dependencies.length + ports.length === 0;
  };
  let silentAtMs = nowMs();
  async function haveStarted(): Promise<boolean> {
    await watcher.refresh();
    assertNoneDied(services, watcher, 'at its start');
    if (services.some(isSilent)) silentAtMs = nowMs();
    // A worker may open its database or its health port well before it turns to the broker.
    const mayFollow = services.some(
      ({ name, isRunning }) => isRunning && watcher.of(name).queues.length === 0,
    );
    return (
      nowMs() - silentAtMs >= (mayFollow ? 3 : 1) * startQuietMs &&
      nowMs() - watcher.declaredAtMs >= startQuietMs
    );
  }
  const hasSigns = (): Promise<boolean> => haveStarted().then(() => !services.some(isSilent));
  await until(hasSigns, { timeoutMs: readyWithinMs, everyMs: 100, signal });
  const silent = services.find(isSilent);
  if (silent) throw neverConnected(silent.name, `in ${readyWithinMs / 1000} s`, watcher.troubleOf(silent));
  // A producer may declare its queue again for each message, so the pause may never come.
  await until(haveStarted, { timeoutMs: 5 * startQuietMs, everyMs: 100, signal });
}

/** `isLazy` is for a program that connects only when it has something to send, and may keep quiet if it can't. */
export const neverConnected = (name: string, when: string, trouble: string, isLazy = false): InputError =>
  new StartFailure(
    `${plain(name)} did not connect to the broker ${when}.`,
    trouble,
    "It must take the broker's address from a variable that --env or .env has, or from $AMQP_URL. If it hard-codes localhost:5672, that port must be free. " +
      `If it is only slow, give --ready-within. If it has no part in the events, give --skip ${plain(name)}.`,
    isLazy,
  );
