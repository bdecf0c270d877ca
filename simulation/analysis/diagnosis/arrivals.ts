import { Flag, type Observation } from '../../../schemas/observation.js';
import { addTo } from '../../../base/sets.js';
import { withExample } from '../measures/examples.js';
import { hopName } from './hop-name.js';

export interface Consumer {
  incarnation: string;
  component: string;
  queue: string;
  /** When it began to consume, by the clock of its own process. */
  sinceMs: number;
  received: number;
}

export interface ArrivalCounts {
  count: number;
  examples: string[];
}

/** A consumer counts as starved if it got nothing while others got this many messages from its queue. */
export const starvedAfter = 20;

/** Collects the facts that show in the stream of deliveries as a whole, and not in any one lifecycle. */
export class Arrivals {
  readonly consumers = new Map<string, Consumer>();
  /** For each queue, who got its latest deliveries, and when. */
  readonly latest = new Map<string, { incarnation: string; timeMs: number }[]>();
  /** For each hop, the messages that arrived after one that was sent later. */
  readonly overtaken = new Map<string, ArrivalCounts>();
  /** For each component, how many messages it got that came from no observed sender and belong to no lifecycle. */
  readonly foreignMessages = new Map<string, number>();
  /** For each component, the reasons why its attempts to connect were refused. */
  readonly connectFailures = new Map<string, Set<string>>();
  /**
   * For each sender, exchange and consumer, the observation numbers of the latest-sent message that has arrived: those
   * of its publish and of its delivery.
   */
  readonly #furthest = new Map<string, { sent: number; received: number }>();

  readonly #queueFlags = new Map<string, number>();

  hasFlag(queue: string, flag: keyof typeof Flag): boolean {
    return ((this.#queueFlags.get(queue) ?? 0) & Flag[flag]) !== 0;
  }

  take(row: Observation, incarnation: string): void {
    const { kind, component, queue, timeMs, flags } = row;
    if (kind === 'queueDeclared') this.#queueFlags.set(queue, flags);
    // A `refused` observation with no exchange, routing key or event records a failed connection, and not a nacked
    // publish.
    if (
      kind === 'refused' &&
      row.exchange + row.routingKey === '' &&
      row.detail !== '' &&
      row.keys.length === 0
    )
      addTo(this.connectFailures, component, row.detail);
    if (kind !== 'consuming' && kind !== 'received') return;
    const name = JSON.stringify([incarnation, component, queue]);
    const consumer = this.consumers.get(name) ?? {
      incarnation,
      component,
      queue,
      sinceMs: timeMs,
      received: 0,
    };
    this.consumers.set(name, consumer);
    if (kind === 'consuming') return;
    consumer.received++;
    const latest = this.latest.get(queue) ?? [];
    if (latest.push({ incarnation, timeMs }) > starvedAfter) latest.shift();
    this.latest.set(queue, latest);

    if (row.peer === '' && (row.keys.length === 0 || flags & Flag.anonymous))
      this.foreignMessages.set(component, (this.foreignMessages.get(component) ?? 0) + 1);
    // RabbitMQ keeps messages in order only on their first delivery, and only in a queue without priorities.
    if (
      row.peer !== '' &&
      !this.hasFlag(queue, 'prioritized') &&
      !(flags & (Flag.redelivered | Flag.deadLettered))
    )
      this.#checkOrder(row, name);
  }

  #checkOrder(row: Observation, consumer: string): void {
    const [key] = row.keys;
    const stream = `${consumer} ${row.originIncarnation} ${row.peer} ${row.exchange}`;
    const furthest = this.#furthest.get(stream) ?? { sent: -1, received: -1 };
    if (key === undefined || row.subject < furthest.received) return;
    if (row.originNumber >= furthest.sent)
      return void this.#furthest.set(stream, { sent: row.originNumber, received: row.subject });
    const hop = hopName(row.peer, row.component);
    const { count = 0, examples = [] } = this.overtaken.get(hop) ?? {};
    this.overtaken.set(hop, { count: count + 1, examples: withExample(examples, key) });
  }
}
