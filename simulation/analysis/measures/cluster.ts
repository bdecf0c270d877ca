import { entryOf } from '../../../base/sets.js';
import type { NodeFailure } from '../../../ledger/context/node-failure.js';
import { has, startOf } from '../../../ledger/fold/steps.js';
import type { Judgement } from '../../../ledger/judge/judge.js';
import type { RecordedCluster } from '../../recording/manifest.js';
import type { ClusterReport, NodeFailureReport } from '../../recording/report.js';
import type { AbsentConsumer } from './absent-consumers.js';

/** When a component got a message, and when that message was sent. */
type Arrival = [atMs: number, sentMs: number];

/** The longest that a message waited for the component while it got none, in a wait that began during the failure. */
function longestWaitMs(arrivals: readonly Arrival[], { fromMs, toMs }: NodeFailure): number {
  let [longestMs, previousMs] = [0, -Infinity];
  for (const [atMs, sentMs] of arrivals) {
    const sinceMs = Math.max(previousMs, sentMs, fromMs);
    if (sinceMs <= (toMs ?? Infinity)) longestMs = Math.max(longestMs, atMs - sinceMs);
    previousMs = atMs;
  }
  return longestMs;
}

/** Measures what each failure of a node cost: how long queues had no leader, and how long components took to consume again. */
export class ClusterMeter {
  readonly #cluster: RecordedCluster;
  readonly #arrivals = new Map<string, Arrival[]>();

  constructor(cluster: RecordedCluster) {
    this.#cluster = cluster;
  }

  take({ trail }: Pick<Judgement, 'trail'>): void {
    if (this.#cluster.failures.length === 0) return;
    for (const delivery of trail.deliveries.filter((step) => !has(step, 'withheld'))) {
      const atMs = startOf(delivery);
      // An earlier attempt that never got to the queue is the sender's delay, and not this component's.
      const sentMs = Math.min(atMs, ...trail.causesOf(delivery).map(startOf));
      entryOf(this.#arrivals, delivery.component, () => []).push([atMs, sentMs]);
    }
  }

  /** Its times are counted from `startMs`. */
  report(startMs: number, absent: readonly AbsentConsumer[]): ClusterReport {
    const gone = absent.flatMap(({ components, after }) => (after === 0 ? components : []));
    for (const component of gone) entryOf(this.#arrivals, component, () => []);
    for (const arrivals of this.#arrivals.values()) arrivals.sort(([a], [b]) => a - b);
    const since = (timeMs: number): number => Math.max(0, Math.round(timeMs - startMs));
    const failures = this.#cluster.failures.map((failure): NodeFailureReport => {
      const { fault, node, how, fromMs, toMs, classicQueues } = failure;
      const consumingAgain = [...this.#arrivals].map(([component, arrivals]): [string, number | null] => {
        const isNeverBack = gone.includes(component) && (arrivals.at(-1)?.[0] ?? 0) < (toMs ?? Infinity);
        return [component, isNeverBack ? null : Math.round(longestWaitMs(arrivals, failure))];
      });
      return {
        fault,
        node,
        how,
        fromMs: since(fromMs),
        toMs: toMs === null ? null : since(toMs),
        classicQueues,
        withoutLeaderMs: Object.fromEntries(
          failure.withoutLeaderMs.map(([queue, ms]) => [queue, Math.round(ms)]),
        ),
        consumingAgainMs: Object.fromEntries(consumingAgain),
      };
    });
    const longest = (figure: 'withoutLeaderMs' | 'consumingAgainMs'): number =>
      Math.max(
        0,
        ...failures.flatMap((failure) => Object.values(failure[figure]).map((ms) => ms ?? Infinity)),
      );
    const consumingAgainMs = longest('consumingAgainMs');
    return {
      nodes: this.#cluster.nodes,
      withoutLeaderMs: longest('withoutLeaderMs'),
      consumingAgainMs: consumingAgainMs === Infinity ? null : consumingAgainMs,
      failures,
    };
  }
}
