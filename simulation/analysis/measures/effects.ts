import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import type { Judgement } from '../../../ledger/judge/judge.js';
import type { Store } from '../../../ledger/context/store.js';
import { withExample } from './examples.js';
import type { EffectsReport } from '../../recording/report.js';

/** The ends that have no store of their own, so that only their acks show what they finished. */
export const endsWithoutStore = ({ ends, system }: JudgingContext): string[] => [
  ...new Set(
    ends.flatMap((places, entry) =>
      system.final?.ends[entry]?.store && !system.final.ends[entry].isShared
        ? []
        : places.map(({ component }) => component),
    ),
  ),
];

/**
 * Counts the events that are in the stores, and tells an effect that happened twice from a second delivery that changed
 * nothing.
 */
export class EffectsMeter {
  readonly report: EffectsReport = { stored: 0, doubled: 0, harmless: 0, writtenAgain: 0, examples: [] };
  /** How many events have several lines in a store, where it is not known whether those are parts or repeats. */
  mayBeDoubled = 0;
  readonly #stores: readonly Store[];

  constructor(stores: readonly Store[]) {
    this.#stores = stores;
  }

  take(key: string, { outcome, doubled }: Judgement): void {
    const { report } = this;
    const isStored = this.#stores.every((store) => store.has(key));
    if (isStored) report.stored++;
    if (doubled === 'maybe') this.mayBeDoubled++;
    if (doubled === 'maybe' && this.#stores.some((store) => store.isUnsureOf(key))) report.writtenAgain++;
    if (doubled === 'yes') {
      report.doubled++;
      report.examples = withExample(report.examples, key);
    }
    if (isStored && doubled === 'no' && outcome.class === 'succeeded' && outcome.duplicated)
      report.harmless++;
  }
}
