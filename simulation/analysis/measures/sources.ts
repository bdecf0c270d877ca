import type { Judgement } from '../../../ledger/judge/judge.js';
import { has, type Publish } from '../../../ledger/fold/steps.js';
import { interruptionAfter } from '../../../ledger/stops/stop.js';
import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import { Flag, type Observation } from '../../../schemas/observation.js';
import { workloadComponent } from '../../../schemas/routing.js';
import { isClientError } from '../../workload/entry-points.js';

/** Collects what the run shows about how its events got into the system, for the checks on sources. */
export class SourceMeter {
  /** The components that started a lifecycle. */
  readonly components = new Set<string>();
  /**
   * How many events reached a component or a store although `lifecycle.accepted` does not list them, and the key of the
   * first.
   */
  readonly unlisted = { count: 0, example: '' };
  /**
   * The observation numbers of the workload's attempts that were refused because the event was invalid, as with HTTP
   * 400.
   */
  readonly #invalid = new Set<number>();
  #lastTaken = -1;
  #lastRefused = -1;

  /**
   * Whether the entry point refused the workload's last attempt. Invalid events, and attempts that an injected fault
   * withheld, do not count as refusals.
   */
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
    // `accepted` need not list an event that the workload published straight to the broker, since no source took it on.
    // Nor need it list one whose source died or was cut off after publishing, perhaps before it could store the key.
    const mustBeListed = (publish: Publish): boolean =>
      has(publish, 'http') ||
      (publish.component !== workloadComponent &&
        interruptionAfter(publish.incarnation, publish.number) === undefined);
    const gotIn =
      outcome.class === 'refused'
        ? final.ends.some(({ store }) => store?.has(key))
        : trail.deliveries.length > 0;
    if (gotIn && (own.some(mustBeListed) || final.accepted.size === 0) && this.unlisted.count++ === 0)
      this.unlisted.example = key;
  }
}
