import type { Outcome } from '../../ledger/outcome.js';
import { withExample } from './examples.js';
import type { EffectsReport } from './report.js';

export function timesStored(stored: readonly string[]): Map<string, number> {
  const times = new Map<string, number>();
  for (const key of stored) times.set(key, (times.get(key) ?? 0) + 1);
  return times;
}

/** Tells an effect that happened twice from a second delivery that changed nothing. */
export class EffectsMeter {
  readonly report: EffectsReport = { stored: 0, doubled: 0, harmless: 0, examples: [] };
  readonly #times: Map<string, number>;

  constructor(stored: readonly string[]) {
    this.#times = timesStored(stored);
  }

  take(key: string, outcome: Outcome): void {
    const { report } = this;
    const times = this.#times.get(key) ?? 0;
    if (times > 0) report.stored++;
    if (times > 1) {
      report.doubled++;
      report.examples = withExample(report.examples, key);
    }
    if (times === 1 && outcome.class === 'succeeded' && outcome.duplicated) report.harmless++;
  }
}
