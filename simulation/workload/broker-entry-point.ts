import type { ChannelModel, ConfirmChannel, Message } from 'amqplib';
import { nowMs, sleep, withTimeout } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { closeConnection } from '../../rabbitmq/client/link.js';
import { originHeader, parseOrigin } from '../../schemas/origin.js';
import type { EntryPoint, EntryPointAnswer } from './entry-points.js';
import type { WorkloadEvent } from './events.js';

export interface BrokerEntryOptions {
  /** On a cluster, each call leads to the next node. */
  connect: () => Promise<ChannelModel>;
  hasOtherNodes: boolean;
  /** Whether a node is known to have failed. A nack may then come from a queue that is electing a leader. */
  isDisturbed: () => boolean;
  /**
   * Whether the event may be meant for a classic queue on a failed node. Its nack is then final. Trying again would hold
   * up the events for every other queue until the node is back, and hide what their consumers miss meanwhile.
   */
  isOutOfReach: (event: WorkloadEvent) => boolean;
  signal: AbortSignal;
}

interface Pending {
  number: number;
  event: WorkloadEvent;
  origin: string;
  wasTakenBack?: true;
  /** When it was first nacked with no failure known. */
  nackedAtMs?: number;
  onAnswer: (answer: EntryPointAnswer) => void;
}

const retryMs = 200;
/** After a break whose cause is not known, a nack is put down to an election for this long. */
const electionMs = 5000;
const channelTimeoutMs = 5000;
/** A node that is cut off from the others takes publishes and confirms none. An election takes less than this. */
const silentNodeMs = 15_000;

/**
 * Publishes the workload as a careful producer would. If its connection breaks, it connects again and sends what was not
 * confirmed once more, in the same order. Such an event may then be in its queue twice.
 */
export class BrokerEntryPoint implements EntryPoint {
  readonly flags = 0;
  readonly maxUnanswered = 5000;
  failure: string | undefined;
  resent = 0;
  readonly #options: BrokerEntryOptions;
  #waiting: Pending[] = [];
  readonly #inFlight = new Map<number | undefined, Pending>();
  #channel: ConfirmChannel | undefined;
  /**
   * Set after a break, until an event is confirmed. A queue that is electing a leader nacks a new publisher. If later
   * events were on their way meanwhile, one of them could get in first.
   */
  #isOneAtATime = false;
  #retry: NodeJS.Timeout | undefined;
  #movedAtMs = nowMs();

  static async open(options: BrokerEntryOptions): Promise<BrokerEntryPoint> {
    const entry = new BrokerEntryPoint(options);
    await entry.#connect();
    return entry;
  }

  private constructor(options: BrokerEntryOptions) {
    this.#options = options;
  }

  send(event: WorkloadEvent, origin: string, onAnswer: Pending['onAnswer']): void {
    this.#waiting.push({ number: parseOrigin(origin)?.number ?? 0, event, origin, onAnswer });
    this.#pump();
  }

  async #connect(): Promise<void> {
    const connection = await this.#options.connect();
    const opening = withTimeout(
      connection.createConfirmChannel(),
      channelTimeoutMs,
      'Opening an AMQP channel',
    );
    const channel = await opening.catch(async (error: unknown) => {
      await closeConnection(connection);
      throw error;
    });
    channel.on('error', (error) => (this.failure = messageOf(error)));
    // This comes before amqplib fails the callbacks of the publishes, which is no answer from the broker.
    channel.prependListener('close', () => this.#lose(channel));
    channel.on('return', ({ properties }: Message) => {
      this.#inFlight.get(parseOrigin(properties.headers?.[originHeader])?.number)?.onAnswer('returned');
    });
    if (this.#options.hasOtherNodes) this.#leaveIfSilent(connection, channel);
    this.#channel = channel;
    this.#pump();
  }

  #leaveIfSilent(connection: ChannelModel, channel: ConfirmChannel): void {
    let isBlocked = false;
    // An alarm holds for every node, so there is nothing to gain by leaving.
    connection.on('blocked', () => (isBlocked = true)).on('unblocked', () => (isBlocked = false));
    const timer = setInterval(() => {
      if (isBlocked || this.#inFlight.size === 0) this.#movedAtMs = nowMs();
      if (nowMs() - this.#movedAtMs < silentNodeMs) return;
      clearInterval(timer);
      this.#lose(channel);
      void closeConnection(connection);
    }, retryMs).unref();
    channel.on('close', () => clearInterval(timer));
  }

  #lose(channel: ConfirmChannel): void {
    if (this.#channel !== channel) return;
    this.#channel = undefined;
    this.#takeBack([...this.#inFlight.values()]);
    this.#reconnect().catch(() => {});
  }

  /** Goes on until it succeeds or the run ends. The emitter decides how long to wait for that. */
  async #reconnect(): Promise<void> {
    const { signal } = this.#options;
    for (let delayMs = 0; !this.#channel && this.failure === undefined; delayMs = retryMs) {
      await sleep(delayMs, signal);
      this.#movedAtMs = nowMs();
      await this.#connect().catch(() => {});
    }
  }

  #takeBack(events: readonly Pending[]): void {
    for (const pending of events) {
      this.#inFlight.delete(pending.number);
      if (!pending.wasTakenBack) this.resent++;
      pending.wasTakenBack = true;
    }
    this.#waiting = [...events, ...this.#waiting].sort((a, b) => a.number - b.number);
    this.#isOneAtATime = true;
  }

  #pump(): void {
    const channel = this.#channel;
    if (!channel || this.#retry) return;
    const room = this.#isOneAtATime ? 1 - this.#inFlight.size : Infinity;
    for (const pending of this.#waiting.splice(0, room)) this.#publish(channel, pending);
  }

  #publish(channel: ConfirmChannel, pending: Pending): void {
    const { exchange, routingKey, content, properties } = pending.event;
    const headers = { ...properties.headers, [originHeader]: pending.origin };
    this.#inFlight.set(pending.number, pending);
    try {
      channel.publish(
        exchange,
        routingKey,
        content,
        { ...properties, mandatory: true, headers },
        (error: unknown) => {
          if (this.#channel === channel) this.#answer(pending, !error);
        },
      );
    } catch (error) {
      // A connection that is closing throws too. Its close follows, and the event is sent again then.
      if (!(error instanceof Error && error.name === 'IllegalOperationError'))
        this.failure = messageOf(error);
    }
  }

  #mayAwaitElection(pending: Pending): boolean {
    const { hasOtherNodes, isDisturbed, isOutOfReach } = this.#options;
    if (isOutOfReach(pending.event)) return false;
    if (isDisturbed()) return true;
    return hasOtherNodes && this.#isOneAtATime && nowMs() - (pending.nackedAtMs ??= nowMs()) < electionMs;
  }

  #answer(pending: Pending, isConfirmed: boolean): void {
    this.#movedAtMs = nowMs();
    if (!isConfirmed && this.#mayAwaitElection(pending)) {
      this.#takeBack([pending]);
      this.#retry ??= setTimeout(() => {
        this.#retry = undefined;
        this.#pump();
      }, retryMs).unref();
      return;
    }
    this.#inFlight.delete(pending.number);
    this.#isOneAtATime = false;
    pending.onAnswer(isConfirmed ? 'confirmed' : 'refused');
    this.#pump();
  }
}
