import type { Channel, ChannelModel } from 'amqplib';
import type { QueueState } from '../../ledger/survey.js';
import { withTimeout } from '../../runtime/clock.js';
import { codeOf } from '../../runtime/errors.js';

const notFound = 404;
const locked = 405;
const answerTimeoutMs = 10_000;

/** Asks the broker about queues and exchanges, with passive declares, which need no management plug-in. */
export class Inspector {
  readonly #connection: ChannelModel;
  #channel: Channel | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(connection: ChannelModel) {
    this.#connection = connection;
  }

  /** The broker tells nothing of another connection's exclusive queue, but that it is there. */
  async queue(name: string): Promise<QueueState | 'exclusive'> {
    try {
      const { messageCount, consumerCount } = await this.#ask((channel) => channel.checkQueue(name));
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
      await this.#ask((channel) => channel.checkExchange(name));
      return true;
    } catch (error) {
      if (codeOf(error) === notFound) return false;
      throw error;
    }
  }

  /** One at a time, because a "no" closes the AMQP channel. */
  #ask<Answer>(question: (channel: Channel) => Promise<Answer>): Promise<Answer> {
    const ask = async (): Promise<Answer> => {
      this.#channel ??= (await this.#connection.createChannel()).on('error', () => {});
      return question(this.#channel);
    };
    const answer = this.#last.then(() => withTimeout(ask(), answerTimeoutMs, 'Asking the broker'));
    this.#last = answer.catch(() => (this.#channel = undefined));
    return answer;
  }
}
