import { nowMs } from '../../base/clock.js';
import type { ConditionResult, Condition } from '../../runtime/constraints/condition.js';
import { QueueDepths } from '../../runtime/constraints/queue-depths.js';
import { queuesNamedIn, type Sample } from '../../runtime/constraints/variables.js';
import { flatten } from '../scenario/faults-section.js';
import type { Testbed } from '../testbed/testbed.js';
import type { Watch } from './watch.js';

const sampleEveryMs = 250;

/** Takes a sample of the system four times a second, and whenever an instance comes or goes. */
export class Sampler {
  readonly listeners = new Set<(sample: Sample) => void>();
  readonly #testbed: Testbed;
  readonly #watch: Watch;
  readonly #depths: QueueDepths;
  readonly #named: string[];
  readonly #ticker: NodeJS.Timeout;
  #isStopped = false;

  constructor(testbed: Testbed, watch: Watch) {
    const { scenario, monitor, constraints } = testbed;
    this.#testbed = testbed;
    this.#watch = watch;
    this.#depths = new QueueDepths(testbed.queueAsker);
    const conditions = [
      ...scenario.abortIf,
      ...scenario.health.flatMap((check) => ('holds' in check ? [check.holds] : [])),
      ...flatten(scenario.faults).flatMap(({ entry }) => entry.when ?? []),
    ];
    this.#named = queuesNamedIn([
      ...constraints,
      ...conditions.map((expression) => ({ component: null, expression })),
    ]);
    monitor.heartbeatListeners.add((_heartbeat, isNew) => isNew && this.take());
    monitor.situationListeners.add(({ phase }) => phase !== 'whole' && this.take());
    monitor.rowListeners.add((_rows, { ending }) => ending && this.take());
    let ticks = 0;
    this.#ticker = setInterval(() => {
      void this.#look();
      watch.refresh(nowMs());
      if (ticks++ % 4 === 0) this.#updateSurroundings();
      this.take();
    }, sampleEveryMs);
  }

  /** With the queues as they are now. */
  async fresh(): Promise<Sample | undefined> {
    await this.#look();
    return this.take();
  }

  /** With no broker we hear nothing, and so take none. */
  take(): Sample | undefined {
    const { monitor, gauges, alive } = this.#testbed;
    if (this.#isStopped || !monitor.isUp) return undefined;
    const timeMs = nowMs();
    const watch = this.#watch;
    const sample = gauges.sample(alive, {
      timeMs,
      queues: this.#depths.latest,
      lifecycles: watch.lifecycles(timeMs),
      latency: watch.latency.at(timeMs),
      situations: structuredClone(this.#testbed.situations.counts),
    });
    for (const listen of this.listeners) listen(sample);
    return sample;
  }

  /** Resolves when the condition holds or, with its last answer, when the signal is aborted. */
  until(condition: Condition, signal: AbortSignal): Promise<ConditionResult> {
    return new Promise((resolve) => {
      let answer: ConditionResult = { is: 'no data' };
      const finish = (): void => {
        this.listeners.delete(listen);
        signal.removeEventListener('abort', finish);
        resolve(answer);
      };
      const listen = (sample: Sample): void => {
        if ((answer = condition.of(sample)).is === 'true') finish();
      };
      if (signal.aborted) return resolve(answer);
      this.listeners.add(listen);
      signal.addEventListener('abort', finish);
    });
  }

  stop(): void {
    this.#isStopped = true;
    clearInterval(this.#ticker);
  }

  #updateSurroundings(): void {
    const { fleet, disruptions, monitor } = this.#testbed;
    // A consumer that is on its way back will still get what waits.
    const least = Number(
      fleet.isRecovering ||
        this.#testbed.isAttached ||
        fleet.workers.some(({ state, deaths }) => state === 'spare' && deaths.length > 0),
    );
    const queues = Object.entries(this.#depths.latest).flatMap(([name, state]) =>
      state
        ? [[name, { exists: true, depth: state.depth, consumers: Math.max(least, state.consumers) }] as const]
        : [],
    );
    this.#watch.see({
      heartbeats: this.#testbed.alive,
      ownIncarnation: monitor.identity.incarnation,
      queues: new Map(queues),
      disruptions: disruptions.map(({ took: _, ...disruption }) => disruption),
    });
  }

  #look(): Promise<void> {
    const { gauges, monitor } = this.#testbed;
    const bounded = monitor.ledger.topology.maxLengths.keys();
    return this.#depths.refresh([
      ...this.#named,
      ...queuesNamedIn(gauges.declared),
      ...gauges.consumedQueues,
      ...bounded,
    ]);
  }
}
