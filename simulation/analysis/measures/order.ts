import { provesOnlyReceipt } from '../../../ledger/context/handling.js';
import type { Judgement } from '../../../ledger/judge/judge.js';
import { endOf } from '../../../ledger/fold/steps.js';
import type { StoreLines } from '../../../ledger/context/store.js';
import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import { addTo } from '../../../base/sets.js';
import { withExample } from './examples.js';
import type { OrderReport } from '../../recording/report.js';

/** A time, and the number of the observation for a tie. */
type Turn = readonly [number, number];

const byTurn = (a: Turn, b: Turn): number => a[0] - b[0] || a[1] - b[1];

interface Effect {
  key: string;
  sent: Turn;
  done: Turn;
}

/** Compares the order in which the events of a group were emitted with that in which they took effect. */
export class OrderMeter {
  readonly #context: JudgingContext;
  /** For each store and key, its lines among those that the store printed. */
  readonly #lines: Map<string, Set<number>>[] | undefined;
  /** By group and entry of `endsAt`. */
  readonly #effects = new Map<string, Set<Effect>>();
  #unchecked = 0;

  /** With no `stores`, an event takes effect when its end has handled it. */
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
    const turns = this.#turnsOf(key, judgement);
    const hasEffect = turns === undefined || turns.flat().length > 0;
    if (outcome.class === 'unknown' || (hasEffect && (!group || !turns))) this.#unchecked++;
    if (!group) return;
    const sent = [source.startMs, origin?.number ?? 0] as const;
    // Every handling counts: an old event that is applied again after a newer one undoes it.
    turns?.forEach((dones, end) => {
      for (const done of dones) addTo(this.#effects, `${end} ${group}`, { key, sent, done });
    });
  }

  get report(): OrderReport {
    const groups = new Set<string>();
    const late = new Set<string>();
    for (const [name, effects] of this.#effects) {
      let newest: Effect | undefined;
      for (const effect of [...effects].sort((a, b) => byTurn(a.done, b.done))) {
        if (newest && newest.key !== effect.key) groups.add(name.slice(name.indexOf(' ')));
        if (newest && byTurn(effect.sent, newest.sent) < 0) late.add(effect.key);
        else newest = effect;
      }
    }
    const examples = [...late].reduce(withExample, []);
    return { groups: groups.size, outOfOrder: late.size, unchecked: this.#unchecked, examples };
  }

  /** Undefined if nothing shows when it took effect. */
  #turnsOf(key: string, { outcome, handled }: Judgement): Turn[][] | undefined {
    if (this.#lines) return this.#lines.map((lines) => [...(lines.get(key) ?? [])].map((line) => [line, 0]));
    const isUnseen =
      outcome.class === 'succeeded' && !outcome.filtered && handled.some((steps) => steps.length === 0);
    if (isUnseen || handled.flat().some((step) => provesOnlyReceipt(step, this.#context))) return undefined;
    return handled.map((steps) => steps.map((step) => [endOf(step), step.lastNumber]));
  }
}
