import { randomBytes } from 'node:crypto';
import type { ConfirmChannel } from 'amqplib';
import { until } from '../../../base/clock.js';
import { leavingFrozenNodes, Link, replicatedOn } from '../../../rabbitmq/client/link.js';
import { redact } from '../../../base/secrets.js';
import { codeOf, InputError } from '../../../base/errors.js';
import { exchanges } from '../../../schemas/routing.js';

export const lockQueue = 'eventsim.run.lock';
/** An adapter's routing keys have several words, so this one reaches only other runs. */
const greetingKey = 'lock';
const resourceLocked = 405;
/** The broker needs a moment to drop the queue of a run that has just died. */
const patienceMs = 1000;
const reconnectTimeoutMs = 15_000;
/** Longer than any outage that a run outlasts. */
const inboxExpiryMs = 300_000;

/**
 * Keeps a second run off a vhost, where each would take the other's messages.
 *
 * The lock is an exclusive queue, which the broker drops with its connection, so a killed run leaves none behind.
 * For the same reason a run is without its lock while it reconnects, and another may start just then. So each run
 * greets the others whenever it connects, and keeps a durable inbox for their greetings. Two runs that overlapped then
 * both know it, even if the second was over before the first was back.
 */
export class VhostLock {
  readonly #id = randomBytes(6).toString('hex');
  readonly #inbox = `eventsim.run.${this.#id}.others`;
  readonly #link: Link;
  readonly #url: string;
  #hasHeld = false;
  #isTaken = false;
  #hasMetAnother = false;
  #inboxReadings = 0;

  /** Throws if another run holds the vhost. */
  static async take(url: string, signal: AbortSignal): Promise<VhostLock> {
    const lock = new VhostLock(url);
    const attempt = (): Promise<boolean> =>
      lock.#link.open().then(
        () => true,
        (error: unknown) => (lock.#isTaken ? false : Promise.reject(error)),
      );
    if (await until(attempt, { timeoutMs: patienceMs, everyMs: 250, signal })) return lock;
    throw new InputError(
      `Another run is using the vhost of ${redact(url)}, and each would spoil the other. Wait until it has ended, or give this run a vhost of its own.`,
    );
  }

  private constructor(url: string) {
    this.#url = url;
    this.#link = new Link({
      url: leavingFrozenNodes(url),
      name: 'eventsim run lock',
      setup: (channel) => this.#setUp(channel),
    });
  }

  /** Why the vhost may not have been ours alone since the lock was taken. */
  async doubt(signal: AbortSignal): Promise<string | undefined> {
    const before = this.#inboxReadings;
    const isCurrent = async (): Promise<boolean> => {
      const { channel } = this.#link;
      // If the link is down or this fails, the link connects again and reads the inbox then.
      if (channel) this.#readInbox(channel).catch(() => {});
      return until(() => this.#inboxReadings > before, { timeoutMs: reconnectTimeoutMs, everyMs: 2, signal });
    };
    if (!this.#hasMetAnother && !(await isCurrent()))
      return 'The broker was away at the end, so another run may have used the same vhost.';
    return this.#hasMetAnother
      ? 'Another run used the same vhost at the same time. One of the two began while the other was cut off from the broker.'
      : undefined;
  }

  release(): Promise<void> {
    return this.#link.close((channel) => channel.deleteQueue(this.#inbox));
  }

  async #setUp(channel: ConfirmChannel): Promise<void> {
    // A newcomer that is refused must not greet. One that comes back must, whoever has the lock by now.
    if (!this.#hasHeld) await this.#lock(channel);
    await channel.assertQueue(this.#inbox, {
      expires: inboxExpiryMs,
      maxLength: 1000,
      arguments: replicatedOn(this.#url),
    });
    await channel.bindQueue(this.#inbox, exchanges.control, greetingKey);
    const greet = (): boolean =>
      channel.publish(exchanges.control, greetingKey, Buffer.from(this.#id), { persistent: true });
    await channel.consume(
      this.#inbox,
      (message) => {
        if (!message || message.content.toString() === this.#id || this.#hasMetAnother) return;
        this.#hasMetAnother = true;
        // It may have missed our first greeting, if the broker had lost its inbox.
        if (this.#link.channel === channel) greet();
      },
      { noAck: true },
    );
    greet();
    await channel.waitForConfirms();
    await this.#readInbox(channel);
    await this.#lock(channel);
    this.#hasHeld = true;
  }

  /** The queue answers after it has handed over what it holds. */
  async #readInbox(channel: ConfirmChannel): Promise<void> {
    await channel.checkQueue(this.#inbox);
    this.#inboxReadings++;
  }

  async #lock(channel: ConfirmChannel): Promise<void> {
    this.#isTaken = false;
    await channel.assertQueue(lockQueue, { exclusive: true, durable: false }).catch((error: unknown) => {
      this.#isTaken = codeOf(error) === resourceLocked;
      throw error;
    });
  }
}
