import { queueNamed } from './default-exchange.js';
import { readEnvelope } from './envelope.js';
import { declarations, Flag, type Observation } from '../../schemas/observation.js';
import { type QueueSettings, readSettings, underPolicy } from './queue-settings.js';
import { maxLearntRoutes, type Route, RoutingModel } from './router.js';
import { addTo, type Containers, refill, removeFrom } from '../../base/sets.js';

export { directReplyTo } from './default-exchange.js';
export type { Route } from './router.js';

export interface QueueState {
  exists: boolean;
  depth: number;
  consumers: number;
}

/** A queue's arguments or its policy, with the time at which they were observed. */
interface DatedSettings extends QueueSettings {
  atMs: number;
}

const queuesPerRound = 25_000;

/**
 * Our model of the broker, built only from observations. To the routing that it inherits, it adds the queues, with
 * their settings, policies and consumers. The ledger feeds it every observation, and asks it where a message should
 * have gone and what could have removed it from there:
 *
 *     topology.learn(observation({ kind: 'queueBound', exchange: 'shop', routingKey: 'paid', queue: 'shipments' }));
 *     topology.queuesOf({ exchange: 'shop', routingKey: 'paid' }); // ['shipments']
 */
export class Topology extends RoutingModel {
  readonly #arguments = new Map<string, DatedSettings>();
  readonly #policies = new Map<string, DatedSettings>();
  readonly #consumers = new Map<string, Set<string>>();
  readonly #autoAcked = new Set<string>();
  /** The queues in which a message has expired, according to an `x-death` header. */
  readonly #expiring = new Set<string>();
  /** For each stream, the offsets at which its consumers began to read. */
  readonly #offsets = new Map<string, Set<string>>();
  /** The queues that were used since `forgetIdle` last cleaned up. */
  readonly #used = new Set<string>();
  #declarationCount = 0;
  /**
   * Every queue that was declared or consumed, or that a publish or a dead-letter setting named through the default
   * exchange.
   */
  readonly queues = new Set<string>();
  /**
   * The shovels and federation links in the broker's definitions file, by name, each with the queue or exchange
   * that it reads.
   */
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
    // A checkpoint from release 1 stores dead-letter routes and maximum lengths in maps of their own.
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
    if (declarations.has(row.kind)) this.#declarationCount++;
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
   * Limits memory in a process that runs for ever, since an application may create a queue for each request. Each
   * time `queuesPerRound` different queues have been used, it forgets those that were not among them. It keeps an
   * idle queue only if the application named it, has not deleted it, and gave it a binding or a dead-letter
   * exchange. After as many declarations, it also forgets the bindings that were removed, and unbound exchanges.
   */
  forgetIdle(): void {
    if (this.#declarationCount >= queuesPerRound) {
      this.#declarationCount = 0;
      this.forgetRemoved();
    }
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

  forgetConsumers(components: ReadonlySet<string>): void {
    removeFrom(this.#consumers, components);
  }

  consumersOf(queue: string): string[] {
    return [...(this.#consumers.get(queue) ?? [])].sort();
  }

  /** A queue's settings: its own arguments, combined with its policy if that is known. */
  settingsOf(queue: string): QueueSettings {
    const [own = {}, policy] = [this.#arguments.get(queue), this.#policies.get(queue)];
    return policy ? underPolicy(own, policy) : own;
  }

  wasDeclared(queue: string): boolean {
    return this.#arguments.has(queue);
  }

  /** The queues whose policy is known, including those that are known to have none. */
  get queuesWithKnownPolicy(): Pick<ReadonlySet<string>, 'has' | 'size'> {
    return this.#policies;
  }

  get maxLengths(): Map<string, number> {
    const limits = [...this.queues].map((queue) => [queue, this.settingsOf(queue).maxLength] as const);
    return new Map(limits.filter((limit): limit is [string, number] => limit[1] !== undefined));
  }

  /**
   * Whether the queue is a stream. A stream keeps messages after they are read, and each consumer gets all of them.
   */
  isStream(queue: string): boolean {
    return this.#offsets.has(queue) || this.#arguments.get(queue)?.type === 'stream';
  }

  offsetsOf(stream: string): string[] {
    return [...(this.#offsets.get(stream) ?? [])].sort();
  }

  isAutoAcked(queue: string): boolean {
    return this.#autoAcked.has(queue);
  }

  /** Whether an `x-death` header has shown that a message expired in this queue and was dead-lettered. */
  isExpiring(queue: string): boolean {
    return this.#expiring.has(queue);
  }

  /**
   * Where a queue sends a message that is rejected or expires. Returns undefined if it has no dead-letter exchange.
   */
  deadLetterRoute(queue: string, routingKey: string): Route | undefined {
    const { deadLetterExchange: exchange, deadLetterRoutingKey } = this.settingsOf(queue);
    return exchange === undefined ? undefined : { exchange, routingKey: deadLetterRoutingKey ?? routingKey };
  }

  /** A queue can be deleted and declared again with other settings, so the observation with the latest time wins. */
  #learnSettings(known: Map<string, DatedSettings>, row: Observation): void {
    const settings = {
      ...readSettings(row.detail),
      ...(row.flags & Flag.deadLetters ? deadLettering(row) : {}),
    };
    // The default exchange sends dead letters to the queue of that name. Note it, since it may never be declared.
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
