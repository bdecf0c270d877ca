import { lruMap } from '../../base/lru.js';
import { entryOf, groupBy } from '../../base/sets.js';
import { numberIn, tableIn } from '../../rabbitmq/model/tables.js';
import { adapterStateIn } from '../../schemas/adapter-state.js';
import type { Heartbeat } from '../../schemas/generated.js';
import type { Observation } from '../../schemas/observation.js';

/** One process's subscriptions to one queue. */
interface Subscriptions {
  /** How many it has made since its last break, and how many of those it made together with the latest. */
  all: number;
  together: number;
  latestMs: number;
  /** How many it has now, if its heartbeats say. */
  live?: number;
  /** The least prefetch with which it has subscribed, which is Infinity for no limit. */
  prefetch?: number;
}

/** The Tool stores this, so the names of the fields must stay. */
export interface ConsumingProcess {
  queues: Map<string, Subscriptions>;
  /** How many connections to the broker it has. Only the proxy says. */
  connections: number;
}

const maxProcesses = 10_000;
const maxQueuesEach = 1000;
const togetherWithinMs = 1000;
/** An adapter repeats a declaration with its first time, which is rounded to a microsecond on the way. */
const roundingMs = 0.002;

/**
 * Counts the consumers that adapters report on each queue. A count that is too high would hide a consumer with no adapter.
 *
 * The probe and the proxy give the count in each heartbeat. Other adapters may report each subscription and not its end,
 * so that a later one may be a further consumer or may replace an earlier one. Such a process counts for the subscriptions
 * that it made together, as a pool of workers does when it starts, or for one on each of its connections if that is more.
 */
export class ReportedConsumers {
  readonly #processes = lruMap<string, ConsumingProcess>(maxProcesses);

  /** How many consumers this process has on the queue. */
  countOf(incarnation: string, queue: string): number {
    const process = this.#processes.peek(incarnation);
    const own = process?.queues.get(queue);
    if (!process || !own) return 0;
    return own.live ?? Math.max(own.together, Math.min(own.all, process.connections));
  }

  /** How many unacked messages the broker surely lets this process have from the queue. */
  prefetchOf(incarnation: string, queue: string): number {
    return this.#processes.peek(incarnation)?.queues.get(queue)?.prefetch ?? 1;
  }

  /** The processes that have not ended and have consumers on the queue, each with their number. */
  on(queue: string): [incarnation: string, count: number][] {
    const all = [...this.#processes.keys()].map((id): [string, number] => [id, this.countOf(id, queue)]);
    return all.filter(([, count]) => count > 0);
  }

  queuesOf(incarnation: string): Iterable<string> {
    return this.#processes.peek(incarnation)?.queues.keys() ?? [];
  }

  take(incarnation: string, rows: readonly Observation[]): void {
    let lastQueue = '';
    for (const { kind, queue, timeMs, detail } of rows) {
      if (kind === 'consuming') this.#subscribe(incarnation, queue, timeMs, Number(detail) || Infinity);
      if (kind === 'severed') {
        // We are not told which of its consumers went with the break. Each counts again when it subscribes or is served.
        this.#limit(incarnation, 0);
        lastQueue = '';
      }
      if (kind !== 'received' || queue === lastQueue) continue;
      const own = this.#subscriptionsOf(incarnation, (lastQueue = queue));
      if (own?.all === 0) own.all = own.together = 1;
    }
  }

  hear({ incarnation, adapter, components }: Heartbeat): void {
    for (const queue of components.flatMap(({ consumes }) => consumes)) {
      // We have missed the subscription, if the heartbeat is the first to name the queue.
      const own = this.#processes.peek(incarnation)?.queues.has(queue)
        ? undefined
        : this.#subscriptionsOf(incarnation, queue);
      if (own) own.all = own.together = 1;
    }
    const process = this.#processes.get(incarnation);
    const live = components.flatMap(({ state }) => [...(adapterStateIn(state)?.consumers ?? [])]);
    for (const [queue, counts] of groupBy(live, ([name]) => name)) {
      const own = process?.queues.get(queue);
      if (own) own.live = counts.reduce((sum, [, count]) => sum + count, 0);
    }
    if (!process || adapter !== 'proxy') return;
    const connections = numberIn(tableIn(components[0]?.state ?? '').connections) ?? 0;
    if (connections < process.connections) this.#limit(incarnation, connections);
    process.connections = connections;
  }

  end(incarnation: string): void {
    this.#processes.delete(incarnation);
  }

  save(): Map<string, ConsumingProcess> {
    return new Map([...this.#processes].reverse());
  }

  restore(saved: ReadonlyMap<string, ConsumingProcess>): void {
    for (const [id, process] of saved) this.#processes.set(id, process);
  }

  #subscribe(incarnation: string, queue: string, timeMs: number, prefetch: number): void {
    const own = this.#subscriptionsOf(incarnation, queue);
    if (own) own.prefetch = Math.min(own.prefetch ?? Infinity, prefetch);
    if (!own || timeMs <= own.latestMs + roundingMs) return;
    // If this is the first that we hear of, what we have counted so far stood for this very subscription.
    own.all = own.latestMs === -Infinity ? 1 : own.all + 1;
    own.together = timeMs - own.latestMs < togetherWithinMs ? own.together + 1 : 1;
    own.latestMs = timeMs;
  }

  #limit(incarnation: string, most: number): void {
    for (const own of this.#processes.peek(incarnation)?.queues.values() ?? []) {
      own.all = Math.min(own.all, most);
      own.together = Math.min(own.together, most);
    }
  }

  /** Undefined if the process has too many queues. It keeps the earliest, since one for each request would come later. */
  #subscriptionsOf(incarnation: string, queue: string): Subscriptions | undefined {
    let process = this.#processes.get(incarnation);
    if (!process) this.#processes.set(incarnation, (process = { queues: new Map(), connections: 0 }));
    const { queues } = process;
    if (queues.size >= maxQueuesEach) return queues.get(queue);
    return entryOf(queues, queue, () => ({ all: 0, together: 0, latestMs: -Infinity }));
  }
}
