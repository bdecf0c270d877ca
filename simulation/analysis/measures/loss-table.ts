import type { Loss } from '../../../ledger/outcome.js';
import { byText } from '../../../base/sets.js';
import { withExample } from './examples.js';
import type { LossRow } from '../../recording/report.js';

/** Groups lifecycles by hop and cause. */
export class LossTable {
  readonly #rows = new Map<string, LossRow>();

  add(key: string, { from, to, cause, detail }: Loss): void {
    const id = JSON.stringify([from, to, cause]);
    const row = this.#rows.get(id) ?? { from, to, cause, count: 0, examples: [] };
    row.count++;
    if (detail !== undefined) row.detail ??= detail;
    row.examples = withExample(row.examples, key);
    this.#rows.set(id, row);
  }

  get rows(): LossRow[] {
    return [...this.#rows]
      .sort(([aId, a], [bId, b]) => b.count - a.count || byText(aId, bId))
      .map(([, row]) => row);
  }
}
