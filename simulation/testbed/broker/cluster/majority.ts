import { randomBytes } from 'node:crypto';
import type { Channel } from 'amqplib';
import { withTimeout } from '../../../../base/clock.js';
import type { Inspector } from '../../../../rabbitmq/client/inspector.js';
import type { QueueState } from '../../../../rabbitmq/model/topology.js';
import { runQueuePrefix } from '../../monitor/run-connection.js';

const timeoutMs = 3000;
const expiresMs = 60_000;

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
      await inspector.ask((channel) => withTimeout(this.#commit(channel), timeoutMs, 'Reaching a majority'));
      if (asked !== (await inspector.open())) throw new Error('another node has answered since');
      return state;
    } catch (error) {
      await inspector.leaveNode();
      throw error;
    }
  }

  async close(): Promise<void> {
    const deleted = this.#inspector.ask((channel) => channel.deleteQueue(this.#witness));
    // If this fails, the queue expires.
    await withTimeout(deleted, timeoutMs, 'Deleting it').catch(() => {});
  }

  async #commit(channel: Channel): Promise<void> {
    if (!this.#prepared.has(channel))
      await channel.assertQueue(this.#witness, {
        expires: expiresMs,
        arguments: { 'x-queue-type': 'quorum' },
      });
    this.#prepared.add(channel);
    await channel.purgeQueue(this.#witness);
  }
}
