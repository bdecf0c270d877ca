import { byText } from '../../../base/sets.js';
import type { Judgement } from '../../../ledger/judge/judge.js';
import type { Comparison } from '../../recording/manifest.js';
import type { OutputsReport } from '../../recording/report.js';
import { withExample } from './examples.js';

export function differencesByKey(comparison: Comparison | undefined): Map<string, Comparison['different']> {
  const byKey = new Map<string, Comparison['different']>();
  for (const each of comparison?.different ?? []) byKey.set(each[0], [...(byKey.get(each[0]) ?? []), each]);
  return byKey;
}

const maxFields = 10;

/** The distinct fields among these differences, in an order that does not depend on which events they hit. */
export const fieldsIn = (different: Comparison['different']): OutputsReport['fields'] =>
  [...new Map(different.map(([, component, field]) => [`${component} ${field}`, { component, field }]))]
    .sort(([a], [b]) => byText(a, b))
    .slice(0, maxFields)
    .map(([, place]) => place);

const isDoneOnce = ({ outcome, doubled }: Judgement): boolean =>
  outcome.class === 'succeeded' && doubled === 'no';

/** Counts the events whose outputs are what they are without faults. */
export class OutputsMeter {
  readonly #comparison: Comparison;
  readonly #differences: ReadonlyMap<string, unknown>;
  #examples: string[] = [];
  #right = 0;

  constructor(comparison: Comparison) {
    this.#comparison = comparison;
    this.#differences = differencesByKey(comparison);
  }

  take(key: string, judgement: Judgement): void {
    if (this.#differences.has(key)) this.#examples = withExample(this.#examples, key);
    else if (isDoneOnce(judgement)) this.#right++;
  }

  report(emitted: number): OutputsReport {
    const { compared, different, leftOut } = this.#comparison;
    const right = this.#right / Math.max(1, emitted);
    return {
      compared,
      different: this.#differences.size,
      right,
      examples: this.#examples,
      fields: fieldsIn(different),
      leftOut,
    };
  }
}
