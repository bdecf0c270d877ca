import type { Loss } from '../../ledger/outcome.js';
import { byText } from '../../schemas/sets.js';
import type { LossRow } from './report.js';

const maxExamples = 5;
const collator = new Intl.Collator('en', { numeric: true });
const byKey = (a: string, b: string): number => collator.compare(a, b) || byText(a, b);

/** Groups lifecycles by hop and cause. The examples are the lowest keys, so equal runs give equal rows. */
export class LossTable {
  readonly #rows = new Map<string, LossRow>();

  add(key: string, { from, to, cause }: Loss): void {
    const id = JSON.stringify([from, to, cause]);
    const row = this.#rows.get(id) ?? { from, to, cause, count: 0, examples: [] };
    row.count++;
    row.examples = [...row.examples, key].sort(byKey).slice(0, maxExamples);
    this.#rows.set(id, row);
  }

  get rows(): LossRow[] {
    return [...this.#rows]
      .sort(([aId, a], [bId, b]) => b.count - a.count || byText(aId, bId))
      .map(([, row]) => row);
  }
}
