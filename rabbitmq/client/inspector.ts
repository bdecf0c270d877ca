import type { Channel, ChannelModel } from 'amqplib';
import type { QueueState } from '../model/topology.js';
import { withTimeout } from '../../base/clock.js';
import { codeOf } from '../../base/errors.js';
import { connect, disconnect } from './link.js';

const notFound = 404;
const locked = 405;
const answerTimeoutMs = 10_000;

/** Asks the broker about queues and exchanges, with passive declares, which need no management plug-in. */
export class Inspector {
  readonly #url: string;
  #connection: ChannelModel | undefined;
  #isClosed = false;
  #channel: Channel | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(url: string) {
    this.#url = url;
  }

  /** It also connects by itself, whenever it has to. */
  async open(): Promise<ChannelModel> {
    if (this.#connection) return this.#connection;
    const connection = await connect(this.#url, 'eventsim inspector');
    this.#connection = connection.on('close', () => (this.#connection = this.#channel = undefined));
    if (this.#isClosed) await disconnect(connection);
    return connection;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    if (this.#connection) await disconnect(this.#connection);
  }

  /** Questions wait until then, for a broker that is known to be away. */
  holdUntil(back: Promise<unknown>): void {
    this.#last = Promise.allSettled([this.#last, back]);
  }

  /** The broker tells nothing of another connection's exclusive queue, but that it is there. */
  async queue(name: string): Promise<QueueState | 'exclusive'> {
    try {
      const { messageCount, consumerCount } = await this.ask((channel) => channel.checkQueue(name));
      return { exists: true, depth: messageCount, consumers: consumerCount };
    } catch (error) {
      if (codeOf(error) === locked) return 'exclusive';
      if (codeOf(error) === notFound) return { exists: false, depth: 0, consumers: 0 };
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

  /** One at a time, because a "no" closes the AMQP channel. */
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
