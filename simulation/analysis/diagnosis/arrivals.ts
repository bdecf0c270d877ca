import { Flag, type Observation } from '../../../schemas/observation.js';
import { addTo } from '../../../base/sets.js';
import { withExample } from '../measures/examples.js';
import { hopName } from './hop-name.js';

export interface Consumer {
  incarnation: string;
  component: string;
  queue: string;
  /** By its own clock. */
  sinceMs: number;
  received: number;
}

export interface ArrivalCounts {
  count: number;
  examples: string[];
}

/** A consumer that got none of this many has been passed over. */
export const fairShare = 20;

/** What shows in the stream of deliveries, whichever lifecycles they belong to. */
export class Arrivals {
  readonly consumers = new Map<string, Consumer>();
  /** By queue, its latest deliveries. */
  readonly latest = new Map<string, { incarnation: string; timeMs: number }[]>();
  /** By hop. */
  readonly overtaken = new Map<string, ArrivalCounts>();
  /** By component, the messages that came from nobody we observe and fit no key. */
  readonly strangers = new Map<string, number>();
  /** By component, why it could not connect. */
  readonly turnedAway = new Map<string, Set<string>>();
  /** By sender, route and receiver, the furthest that each has got. */
  readonly #furthest = new Map<string, { sent: number; received: number }>();

  readonly #queueFlags = new Map<string, number>();

  hasFlag(queue: string, flag: keyof typeof Flag): boolean {
    return ((this.#queueFlags.get(queue) ?? 0) & Flag[flag]) !== 0;
  }

  take(row: Observation, incarnation: string): void {
    const { kind, component, queue, timeMs, flags } = row;
    if (kind === 'queueDeclared') this.#queueFlags.set(queue, flags);
    // A refusal with no route is about a connection, and not a publish.
    if (
      kind === 'refused' &&
      row.exchange + row.routingKey === '' &&
      row.detail !== '' &&
      row.keys.length === 0
    )
      addTo(this.turnedAway, component, row.detail);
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
    if (latest.push({ incarnation, timeMs }) > fairShare) latest.shift();
    this.latest.set(queue, latest);

    if (row.peer === '' && (row.keys.length === 0 || flags & Flag.anonymous))
      this.strangers.set(component, (this.strangers.get(component) ?? 0) + 1);
    // The broker keeps the order of first deliveries only.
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
