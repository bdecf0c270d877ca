import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { nowMs } from '../../base/clock.js';
import type { ConditionResult, Condition } from '../../constraints/condition.js';
import { QueueDepths } from '../../constraints/queue-depths.js';
import { queuesNamedIn, type Sample } from '../../constraints/variables.js';
import { flatten } from '../scenario/faults-section.js';
import type { BrokerDisruption } from '../../ledger/context/judging-context.js';
import type { Testbed } from '../testbed/testbed.js';
import { publishRunState } from './run-state.js';
import type { Watch } from './watch.js';

type SamplerParts = Pick<
  Testbed,
  'scenario' | 'constraints' | 'system' | 'broker' | 'queues' | 'connection' | 'monitor' | 'reporter'
>;

const sampleEveryMs = 250;

/**
 * A sample holds the values that constraints read, such as queue depths and latencies, at one instant. This takes one
 * four times a second, and whenever an instance comes or goes or a situation begins or ends.
 */
export class Sampler extends EventEmitter<{ sample: [sample: Sample] }> {
  readonly #testbed: SamplerParts;
  #disruptions: readonly BrokerDisruption[] = [];
  readonly #watch: Watch;
  readonly #depths: QueueDepths;
  /** The queues that the scenario's expressions read. */
  readonly #named: string[];
  readonly #ticker: NodeJS.Timeout;
  #isStopped = false;

  constructor(testbed: SamplerParts, watch: Watch) {
    super();
    // Each fault with a `when` adds a listener.
    this.setMaxListeners(0);
    const { scenario, monitor, constraints } = testbed;
    this.#testbed = testbed;
    this.#watch = watch;
    this.#depths = new QueueDepths(testbed.queues);
    const conditions = [
      ...scenario.abortIf,
      ...scenario.health.flatMap((check) => ('holds' in check ? [check.holds] : [])),
      ...flatten(scenario.faults).flatMap(({ entry }) => entry.when ?? []),
    ];
    this.#named = queuesNamedIn([
      ...constraints,
      ...conditions.map((expression) => ({ component: null, expression })),
    ]);
    monitor.on('heartbeat', (_heartbeat, isNew) => isNew && this.take());
    monitor.on('situation', ({ phase }) => phase !== 'whole' && this.take());
    monitor.on('observations', (_rows, { ending }) => ending && this.take());
    let ticks = 0;
    this.#ticker = setInterval(() => {
      void this.#readDepths();
      watch.refresh(nowMs());
      if (ticks++ % 4 === 0) this.#updateSurroundings();
      this.take();
    }, sampleEveryMs);
  }

  /** Asks the broker for the queue depths first. `take` uses those of the last tick. */
  async takeFresh(): Promise<Sample | undefined> {
    await this.#readDepths();
    return this.take();
  }

  /** Takes no sample while the run has no broker, since all that it knows is then out of date. */
  take(): Sample | undefined {
    const { monitor, system, connection } = this.#testbed;
    if (this.#isStopped || !connection.isUp) return undefined;
    const timeMs = nowMs();
    const watch = this.#watch;
    const sample = monitor.gauges.sample(system.alive, {
      timeMs,
      queues: this.#depths.latest,
      lifecycles: watch.lifecycles(timeMs),
      latency: watch.latency.at(timeMs),
      situations: structuredClone(monitor.situations.counts),
    });
    this.emit('sample', sample);
    return sample;
  }

  /** Resolves when the condition holds or, with its last answer, when the signal is aborted. */
  until(condition: Condition, signal: AbortSignal): Promise<ConditionResult> {
    return new Promise((resolve) => {
      let answer: ConditionResult = { is: 'no data' };
      const finish = (): void => {
        this.off('sample', listen);
        signal.removeEventListener('abort', finish);
        resolve(answer);
      };
      const listen = (sample: Sample): void => {
        if ((answer = condition.of(sample)).is === 'true') finish();
      };
      if (signal.aborted) return resolve(answer);
      this.on('sample', listen);
      signal.addEventListener('abort', finish);
    });
  }

  stop(): void {
    this.#isStopped = true;
    clearInterval(this.#ticker);
  }

  #updateSurroundings(): void {
    const { system, broker, reporter } = this.#testbed;
    const { fleet } = system;
    // A queue counts as having a consumer if one may come back, so that its messages don't look lost meanwhile.
    const least = Number(
      fleet.isRecovering ||
        system.isAttached ||
        fleet.workers.some(({ state, deaths }) => state === 'spare' && deaths.length > 0),
    );
    const queues = Object.entries(this.#depths.latest).flatMap(([name, state]) =>
      state
        ? [[name, { exists: true, depth: state.depth, consumers: Math.max(least, state.consumers) }] as const]
        : [],
    );
    const disruptions = broker.disruptions.map(({ took: _, ...disruption }) => disruption);
    if (!isDeepStrictEqual(disruptions, this.#disruptions)) publishRunState(this.#testbed, null);
    this.#disruptions = disruptions;
    this.#watch.see({
      heartbeats: system.alive,
      ownIncarnation: reporter.identity.incarnation,
      queues: new Map(queues),
      disruptions,
    });
  }

  #readDepths(): Promise<void> {
    const { monitor } = this.#testbed;
    const { gauges } = monitor;
    const bounded = monitor.ledger.topology.maxLengths.keys();
    return this.#depths.refresh([
      ...this.#named,
      ...queuesNamedIn(gauges.declared),
      ...gauges.consumedQueues,
      ...bounded,
    ]);
  }
}
