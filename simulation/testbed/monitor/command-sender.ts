import { nowMs, until } from '../../../base/clock.js';
import type { RecordName } from '../../../schemas/codec.js';
import type { Records, Reply } from '../../../schemas/generated.js';
import { exchanges } from '../../../schemas/routing.js';
import type { Monitor } from './monitor.js';
import type { RunConnection } from './run-connection.js';
import type { RunReporter } from './run-reporter.js';

/** An adapter drops a lasting command that is not renewed within this time, so no fault outlives a killed run. */
export const leaseMs = 10_000;
export const renewEveryMs = 1000;

const repeatEveryMs = 250;
const answerTimeoutMs = 10_000;
const longestOutageMs = 240_000;

/** Sends commands to all adapters of the run's system, and waits for their replies. */
export class CommandSender {
  readonly #connection: RunConnection;
  readonly #monitor: Monitor;
  readonly #reporter: RunReporter;
  #flushes = 0;

  constructor(connection: RunConnection, monitor: Monitor, reporter: RunReporter) {
    this.#connection = connection;
    this.#monitor = monitor;
    this.#reporter = reporter;
  }

  send<Name extends RecordName>(name: Name, command: Records[Name]): void {
    this.#connection.publish(exchanges.control, 'all', name, command);
  }

  /** Sends a command that one adapter will answer. Resolves with the reply, or with undefined if none came in time. */
  async ask(command: Records['EndCommand']): Promise<Reply | undefined> {
    let answer: Reply | undefined;
    await this.#repeat(
      'EndCommand',
      command,
      (reply) => (answer ??= reply),
      () => answer !== undefined,
    );
    return answer;
  }

  /**
   * Has every adapter publish the observations that it still holds. Resolves, when all `awaited` incarnations have
   * answered or ended, with how many observations each had made. One that doesn't answer in time is left out.
   * `isClosing` tells the adapters that the run is about to end, so that they also report the work that is under way.
   */
  async flush(
    awaited: () => string[],
    isClosing: boolean,
    signal: AbortSignal,
  ): Promise<Map<string, number>> {
    const { scope, runId } = this.#connection;
    const { ledger } = this.#monitor;
    const { batcher, identity } = this.#reporter;
    batcher.flush();
    const ownCount = batcher.next;
    const counts = new Map([[identity.incarnation, ownCount]]);
    const isAccountedFor = (incarnation: string): boolean =>
      counts.has(incarnation) || ledger.incarnation(incarnation).ending !== undefined;
    await this.#repeat(
      'FlushCommand',
      { ...scope, id: `flush#${++this.#flushes}@${runId}`, closing: isClosing },
      ({ incarnation, observed }) => counts.has(incarnation) || counts.set(incarnation, observed),
      () => awaited().every(isAccountedFor) && ledger.incarnation(identity.incarnation).seen.end >= ownCount,
      signal,
    );
    return counts;
  }

  /** An adapter that is only now connecting has no control queue yet, so the command is repeated until it is answered. */
  async #repeat<Name extends 'EndCommand' | 'FlushCommand'>(
    name: Name,
    command: Records[Name],
    onReply: (reply: Reply) => unknown,
    isAnswered: () => boolean,
    signal?: AbortSignal,
  ): Promise<void> {
    let sentAtMs = -Infinity;
    let waitingSinceMs = nowMs();
    const isOver = (): boolean => {
      // Time without a broker doesn't count against the adapters.
      if (!this.#connection.isUp) waitingSinceMs = nowMs();
      else if (nowMs() - sentAtMs > repeatEveryMs) {
        sentAtMs = nowMs();
        this.send(name, command);
      }
      return isAnswered() || nowMs() - waitingSinceMs > answerTimeoutMs;
    };
    const listen = (reply: Reply): void => {
      if (reply.command === command.id) onReply(reply);
    };
    this.#monitor.on('reply', listen);
    try {
      await until(isOver, { timeoutMs: longestOutageMs, everyMs: 5, signal });
    } finally {
      this.#monitor.off('reply', listen);
    }
  }
}
