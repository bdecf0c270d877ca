import { randomBytes } from 'node:crypto';
import type { Channel } from 'amqplib';
import { until, withTimeout } from '../../../../base/clock.js';
import { messageOf } from '../../../../base/errors.js';
import { Inspector } from '../../../../rabbitmq/client/inspector.js';
import type { QueueState } from '../../../../rabbitmq/model/topology.js';
import { runQueuePrefix } from '../../monitor/run-connection.js';

const timeoutMs = 3000;
const expiresMs = 60_000;
const wholeTimeoutMs = 30_000;

/**
 * Asks about queues on a cluster that we can't look into. A node that is cut off from the others answers with an old
 * depth, or says that a queue is empty. So each answer counts only if the same node can then purge a quorum queue of
 * ours, which takes a majority.
 */
export class MajorityReader {
  readonly #inspector: Inspector;
  readonly #witness = `${runQueuePrefix}${randomBytes(6).toString('hex')}.majority`;
  /** The AMQP channels on which that queue has been declared. */
  readonly #prepared = new WeakSet<Channel>();

  constructor(inspector: Inspector) {
    this.#inspector = inspector;
  }

  /** Throws if the node is not with a majority. The next question then goes to another node. */
  async queue(name: string): Promise<QueueState | 'exclusive'> {
    const inspector = this.#inspector;
    try {
      const [asked, state] = await Promise.all([
        inspector.ask(() => inspector.open()),
        inspector.queue(name),
      ]);
      await inspector.ask((channel) => this.#commit(channel));
      if (asked !== (await inspector.open())) throw new Error('another node has answered since');
      return state;
    } catch (error) {
      await inspector.leaveNode();
      throw error;
    }
  }

  /**
   * Says so if one of these nodes still seems frozen or cut off after a while. Such a node holds the messages that its
   * clients have sent since, and no queue's depth shows them. A node that refuses connections is down, and holds none.
   */
  async whyNotWhole(urls: readonly string[], signal: AbortSignal): Promise<string | undefined> {
    let apart: string[] = [];
    const isWhole = async (): Promise<boolean> => {
      const answers = await Promise.all(urls.map((url) => this.#isApart(url)));
      apart = answers.flatMap((isApart, index) => (isApart ? `node ${index + 1}` : []));
      return apart.length === 0;
    };
    if (await until(isWhole, { timeoutMs: wholeTimeoutMs, everyMs: 500, signal })) return undefined;
    // A healthy node can be slow too, while it waits for one that is silent.
    return `${apart.join(' and ')} did not reach a majority in time, so a node may be frozen or cut off`;
  }

  async close(): Promise<void> {
    const deleted = this.#inspector.ask((channel) => channel.deleteQueue(this.#witness));
    // If this fails, the queue expires.
    await withTimeout(deleted, timeoutMs, 'Deleting it').catch(() => {});
  }

  async #isApart(url: string): Promise<boolean> {
    const inspector = new Inspector(url);
    try {
      await inspector.ask((channel) => this.#commit(channel));
      return false;
    } catch (error) {
      return !/ECONNREFUSED|ECONNRESET/.test(messageOf(error));
    } finally {
      await inspector.close();
    }
  }

  async #commit(channel: Channel): Promise<void> {
    const purge = async (): Promise<void> => {
      if (!this.#prepared.has(channel))
        await channel.assertQueue(this.#witness, {
          expires: expiresMs,
          arguments: { 'x-queue-type': 'quorum' },
        });
      this.#prepared.add(channel);
      await channel.purgeQueue(this.#witness);
    };
    await withTimeout(purge(), timeoutMs, 'Reaching a majority');
  }
}
