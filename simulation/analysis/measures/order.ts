import { provesOnlyReceipt } from '../../../ledger/context/handling.js';
import type { Judgement } from '../../../ledger/judge/judge.js';
import { endOf } from '../../../ledger/fold/steps.js';
import type { StoreLines } from '../../../ledger/context/store.js';
import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import { addTo } from '../../../base/sets.js';
import { withExample } from './examples.js';
import type { OrderReport } from '../../recording/report.js';

/**
 * When something happened: a time, and then the number of its observation to break a tie. In a store, a line number
 * takes the place of the time.
 */
type Position = readonly [number, number];

const byPosition = (a: Position, b: Position): number => a[0] - b[0] || a[1] - b[1];

interface Effect {
  key: string;
  sent: Position;
  done: Position;
}

/** Compares the order in which the events of a group were emitted with that in which they took effect. */
export class OrderMeter {
  readonly #context: JudgingContext;
  /** For each store, the numbers of the lines on which it printed each key. */
  readonly #lines: Map<string, Set<number>>[] | undefined;
  /** The effects of each group at each entry of `endsAt`. */
  readonly #effects = new Map<string, Set<Effect>>();
  #unchecked = 0;

  /**
   * With `stores`, events took effect in the order in which a store prints them. Without, an event takes effect when
   * its end has handled it.
   */
  constructor(context: JudgingContext, stores: readonly StoreLines[] | undefined) {
    this.#context = context;
    this.#lines = stores?.map(({ keys }) => {
      const lines = new Map<string, Set<number>>();
      keys.forEach((key, line) => addTo(lines, key, line));
      return lines;
    });
  }

  take(key: string, judgement: Judgement): void {
    const { outcome, trail, source, handled } = judgement;
    const origin = trail.publishes.find((step) => step.component === source.component);
    const group = origin?.group || handled.flat().find((step) => step.group !== '')?.group;
    const positions = this.#positionsOf(key, judgement);
    const hasEffect = positions === undefined || positions.flat().length > 0;
    if (outcome.class === 'unknown' || (hasEffect && (!group || !positions))) this.#unchecked++;
    if (!group) return;
    const sent = [source.startMs, origin?.number ?? 0] as const;
    // Every handling counts: an old event that is applied again after a newer one undoes it.
    positions?.forEach((atOneEnd, end) => {
      for (const done of atOneEnd) addTo(this.#effects, `${end} ${group}`, { key, sent, done });
    });
  }

  get report(): OrderReport {
    const groups = new Set<string>();
    const late = new Set<string>();
    for (const [name, effects] of this.#effects) {
      let newest: Effect | undefined;
      for (const effect of [...effects].sort((a, b) => byPosition(a.done, b.done))) {
        if (newest && newest.key !== effect.key) groups.add(name.slice(name.indexOf(' ')));
        if (newest && byPosition(effect.sent, newest.sent) < 0) late.add(effect.key);
        else newest = effect;
      }
    }
    const examples = [...late].reduce(withExample, []);
    return { groups: groups.size, outOfOrder: late.size, unchecked: this.#unchecked, examples };
  }

  /**
   * Gives, for each end or store, every point at which the event took effect. Undefined if the evidence does not show
   * that.
   */
  #positionsOf(key: string, { outcome, handled }: Judgement): Position[][] | undefined {
    if (this.#lines) return this.#lines.map((lines) => [...(lines.get(key) ?? [])].map((line) => [line, 0]));
    const isUnseen =
      outcome.class === 'succeeded' && !outcome.filtered && handled.some((steps) => steps.length === 0);
    if (isUnseen || handled.flat().some((step) => provesOnlyReceipt(step, this.#context))) return undefined;
    return handled.map((steps) => steps.map((step) => [endOf(step), step.lastNumber]));
  }
}
