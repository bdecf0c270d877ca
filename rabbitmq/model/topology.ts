import { readEnvelope } from './envelope.js';
import { Flag, type Observation } from '../../schemas/observation.js';
import { type QueueSettings, readSettings, underPolicy } from './queue-settings.js';
import { maxLearntRoutes, queueNamed, type Route, Router } from './router.js';
import { addTo, type Containers, refill } from '../../base/sets.js';

export { directReplyTo, type Route } from './router.js';

export interface QueueState {
  exists: boolean;
  depth: number;
  consumers: number;
}

/** The latest word on a queue's arguments or policy. */
interface DatedSettings extends QueueSettings {
  atMs: number;
}

const queuesPerRound = 25_000;

/** Our model of the broker: its routing, and its queues with their settings and consumers. */
export class Topology extends Router {
  readonly #arguments = new Map<string, DatedSettings>();
  readonly #policies = new Map<string, DatedSettings>();
  readonly #consumers = new Map<string, Set<string>>();
  readonly #autoAcked = new Set<string>();
  /** Queues in which the broker says that messages have expired. */
  readonly #expiring = new Set<string>();
  /** By stream, the offsets at which its readers began. */
  readonly #offsets = new Map<string, Set<string>>();
  /** The queues that were used in this round of `forgetIdleQueues`. */
  readonly #used = new Set<string>();
  /** Every queue that was declared, consumed, or sent or dead-lettered to by name. */
  readonly queues = new Set<string>();
  /** The shovels and federation links of a definitions file, each with the queue or exchange that it takes from. */
  readonly links = new Map<string, { queue: string; exchange: string }>();

  override get containers(): Containers {
    return { ...super.containers, ...this.#byQueue, used: this.#used, links: this.links };
  }

  get #byQueue(): Containers {
    return {
      queues: this.queues,
      arguments: this.#arguments,
      policies: this.#policies,
      consumers: this.#consumers,
      autoAcked: this.#autoAcked,
      expiring: this.#expiring,
      offsets: this.#offsets,
    };
  }

  restore(saved: Containers): void {
    refill(this.containers, saved);
    // Release 1 kept two of a queue's settings, each in a container of its own.
    const add = (queue: string, settings: QueueSettings): unknown =>
      this.#arguments.set(queue, { ...this.#arguments.get(queue), ...settings, atMs: -Infinity });
    for (const [queue, route] of (saved.deadLetters ?? []) as Iterable<[string, Route]>)
      add(queue, deadLettering(route));
    for (const [queue, maxLength] of (saved.maxLengths ?? []) as Iterable<[string, number]>)
      add(queue, { maxLength });
  }

  override learn(row: Observation, clock = ''): void {
    super.learn(row, clock);
    const { queue, exchange } = row;
    if (queue !== '') this.#use(queue);
    if (row.flags & Flag.autoAck) this.#autoAcked.add(queue);
    switch (row.kind) {
      case 'sent':
        if (exchange !== '' || row.flags & Flag.http || this.queues.size >= maxLearntRoutes) return;
        if (row.detail !== '') for (const key of readEnvelope(row.detail).cc) this.#use(queueNamed(key));
        return this.#use(queueNamed(row.routingKey));
      case 'received':
      case 'consuming':
        return addTo(this.#consumers, queue, row.component);
      case 'queueDeclared':
        return this.#learnSettings(this.#arguments, row);
      case 'policyApplied':
        return queue === '' ? undefined : this.#learnSettings(this.#policies, row);
      case 'expirySeen':
        return void this.#expiring.add(queue);
      case 'streamRead':
        return addTo(this.#offsets, queue, row.detail);
      case 'linkDefined':
        return void this.links.set(row.detail, { queue, exchange });
      default:
    }
  }

  /**
   * For a holder that never stops, as a program may make a queue for each request. Of the queues that were idle for a
   * round, it keeps those that a program has named and that are part of a route.
   */
  forgetIdleQueues(): void {
    if (this.#used.size < queuesPerRound) return;
    const bound = this.boundQueues;
    const isKept = (queue: string): boolean =>
      this.#used.has(queue) ||
      (!queue.startsWith('amq.gen-') &&
        this.deletedAtMs(queue) === undefined &&
        (bound.has(queue) || this.deadLetterRoute(queue, '') !== undefined));
    const idle = new Set([...this.queues].filter((queue) => !isKept(queue)));
    for (const byQueue of Object.values(this.#byQueue)) for (const queue of idle) byQueue.delete(queue);
    this.forget(idle);
    this.#used.clear();
  }

  consumersOf(queue: string): string[] {
    return [...(this.#consumers.get(queue) ?? [])].sort();
  }

  /** Its own arguments, together with its policy where that is known. */
  settingsOf(queue: string): QueueSettings {
    const [own = {}, policy] = [this.#arguments.get(queue), this.#policies.get(queue)];
    return policy ? underPolicy(own, policy) : own;
  }

  /** The queues whose policy is known, if only to be none. */
  get governed(): Pick<ReadonlySet<string>, 'has' | 'size'> {
    return this.#policies;
  }

  get maxLengths(): Map<string, number> {
    const limits = [...this.queues].map((queue) => [queue, this.settingsOf(queue).maxLength] as const);
    return new Map(limits.filter((limit): limit is [string, number] => limit[1] !== undefined));
  }

  /** A stream keeps what has been read, and each of its readers gets every message. */
  isStream(queue: string): boolean {
    return this.#offsets.has(queue) || this.#arguments.get(queue)?.type === 'stream';
  }

  offsetsOf(stream: string): string[] {
    return [...(this.#offsets.get(stream) ?? [])].sort();
  }

  isAutoAcked(queue: string): boolean {
    return this.#autoAcked.has(queue);
  }

  /** Whether the broker has said, in an `x-death` header, that a message expired in this queue and was passed on. */
  isExpiring(queue: string): boolean {
    return this.#expiring.has(queue);
  }

  /** Where a queue sends what is rejected or expires there. Undefined if it has no dead-letter exchange. */
  deadLetterRoute(queue: string, routingKey: string): Route | undefined {
    const { deadLetterExchange: exchange, deadLetterRoutingKey } = this.settingsOf(queue);
    return exchange === undefined ? undefined : { exchange, routingKey: deadLetterRoutingKey ?? routingKey };
  }

  /** A queue that was deleted can come back with other settings, so the latest word counts. */
  #learnSettings(known: Map<string, DatedSettings>, row: Observation): void {
    const settings = {
      ...readSettings(row.detail),
      ...(row.flags & Flag.deadLetters ? deadLettering(row) : {}),
    };
    // The queue that its dead letters are sent to by name may never have been declared.
    if (settings.deadLetterExchange === '' && settings.deadLetterRoutingKey)
      this.#use(settings.deadLetterRoutingKey);
    if (row.timeMs >= (known.get(row.queue)?.atMs ?? -Infinity))
      known.set(row.queue, { ...settings, atMs: row.timeMs });
  }

  #use(queue: string): void {
    this.queues.add(queue);
    this.#used.add(queue);
  }
}

const deadLettering = ({ exchange, routingKey }: Route): QueueSettings => ({
  deadLetterExchange: exchange,
  deadLetterRoutingKey: routingKey || undefined,
});
