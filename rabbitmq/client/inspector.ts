import type { Channel, ChannelModel } from 'amqplib';
import type { QueueState } from '../model/topology.js';
import { withTimeout } from '../../base/clock.js';
import { codeOf, messageOf } from '../../base/errors.js';
import { connectToBroker, closeConnection } from './link.js';

const notFound = 404;
const locked = 405;
const answerTimeoutMs = 10_000;
/** The broker gives the code for "not found" also for a queue that exists, if it can't reach the queue's node. */
const outOfReach = /is down or inaccessible|due to timeout|has crashed|is stopped/;

/**
 * Asks the broker whether queues and exchanges exist, and how full a queue is. It uses passive declares, so it
 * needs no management plug-in.
 */
export class Inspector {
  readonly #url: string;
  #connection: ChannelModel | undefined;
  #isClosed = false;
  #channel: Channel | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(url: string) {
    this.#url = url;
  }

  /** Connects to the broker. Calling this is optional, because each question connects if there is no connection. */
  async open(): Promise<ChannelModel> {
    if (this.#connection) return this.#connection;
    const connection = await connectToBroker(this.#url, 'eventsim inspector');
    this.#connection = connection.on('close', () => {
      if (this.#connection === connection) this.#connection = this.#channel = undefined;
    });
    if (this.#isClosed) await closeConnection(connection);
    return connection;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    if (this.#connection) await closeConnection(this.#connection);
  }

  /** Drops the connection. The next question opens another, which on a cluster leads to another node. */
  async leaveNode(): Promise<void> {
    const connection = this.#connection;
    this.#connection = this.#channel = undefined;
    if (connection) await closeConnection(connection);
  }

  /**
   * Makes further questions wait until `back` settles. It is for when the broker is known to be down, as during a
   * restart.
   */
  holdUntil(back: Promise<unknown>): void {
    this.#last = Promise.allSettled([this.#last, back]);
  }

  /**
   * Returns `'exclusive'` for another connection's exclusive queue, since the broker then only reveals that it
   * exists.
   */
  async queue(name: string): Promise<QueueState | 'exclusive'> {
    try {
      const { messageCount, consumerCount } = await this.ask((channel) => channel.checkQueue(name));
      return { exists: true, depth: messageCount, consumers: consumerCount };
    } catch (error) {
      if (codeOf(error) === locked) return 'exclusive';
      if (codeOf(error) === notFound && !outOfReach.test(messageOf(error)))
        return { exists: false, depth: 0, consumers: 0 };
      throw error;
    }
  }

  async hasQueue(name: string): Promise<boolean> {
    const state = await this.queue(name);
    return state === 'exclusive' || state.exists;
  }

  async hasExchange(name: string): Promise<boolean> {
    try {
      await this.ask((channel) => channel.checkExchange(name));
      return true;
    } catch (error) {
      if (codeOf(error) === notFound) return false;
      throw error;
    }
  }

  /**
   * Runs a request on the inspector's AMQP channel. Requests run one at a time, because the broker answers a
   * passive declare of something missing by closing the AMQP channel, which would fail the others.
   */
  ask<Answer>(question: (channel: Channel) => Promise<Answer>): Promise<Answer> {
    const put = async (): Promise<Answer> => {
      if (this.#isClosed) throw new Error('the inspector is closed');
      this.#channel ??= (await (await this.open()).createChannel()).on('error', () => {});
      return question(this.#channel);
    };
    const answer = this.#last.then(() => withTimeout(put(), answerTimeoutMs, 'Asking the broker'));
    this.#last = answer.catch(() => (this.#channel = undefined));
    return answer;
  }
}
