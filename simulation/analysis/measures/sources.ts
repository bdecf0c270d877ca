import type { Judgement } from '../../../ledger/judge/judge.js';
import { has, type Publish } from '../../../ledger/fold/steps.js';
import { interruptionAfter } from '../../../ledger/stops/stop.js';
import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import { Flag, type Observation } from '../../../schemas/observation.js';
import { workloadComponent } from '../../../schemas/routing.js';
import { isClientError } from '../../workload/entry-points.js';

/** What the run shows of how its events got in. */
export class SourceMeter {
  /** The components that started a lifecycle. */
  readonly components = new Set<string>();
  /** How many events got to a component or a store though `accepted` does not list them, and the first. */
  readonly unlisted = { count: 0, example: '' };
  /** The workload's attempts that were refused for the event's own fault, as with HTTP 400. By observation number. */
  readonly #invalid = new Set<number>();
  #lastTaken = -1;
  #lastRefused = -1;

  /** The last thing that the entry did with a sound event, other than under a fault aimed at it, was to refuse it. */
  get isStillRefusing(): boolean {
    return this.#lastRefused > this.#lastTaken;
  }

  takeRow({ kind, flags, subject, detail }: Observation): void {
    if (kind === 'refused' && flags & Flag.http && isClientError(Number(detail))) this.#invalid.add(subject);
  }

  take(key: string, { source, trail, outcome }: Judgement, { system: { final } }: JudgingContext): void {
    this.components.add(source.component);
    const own = trail.publishes.filter(({ component }) => component === source.component);
    const wasHit = trail.publishes.some((publish) => has(publish, 'withheld'));
    for (const { confirmed, number } of source.component === workloadComponent ? own : []) {
      if (confirmed) this.#lastTaken = Math.max(this.#lastTaken, number);
      else if (!wasHit && !this.#invalid.has(number)) this.#lastRefused = Math.max(this.#lastRefused, number);
    }

    if (!final?.accepted || final.accepted.has(key)) return;
    // The workload's own publishes pass through no source, and a source that died may not have noted its last.
    const isOwed = (publish: Publish): boolean =>
      has(publish, 'http') ||
      (publish.component !== workloadComponent &&
        interruptionAfter(publish.incarnation, publish.number) === undefined);
    const gotIn =
      outcome.class === 'refused'
        ? final.ends.some(({ store }) => store?.has(key))
        : trail.deliveries.length > 0;
    if (gotIn && (own.some(isOwed) || final.accepted.size === 0) && this.unlisted.count++ === 0)
      this.unlisted.example = key;
  }
}
