import { jsonOf } from '../../schemas/model/values.js';
import type { Fields } from './event.js';
import type { Formula } from './formula.js';
import { dequeue, addToMoments, merged, type MomentQueue, type Moments, emptyMoments } from './moments.js';
import { addRank, percentileOf, type Ranks, removeRank } from './ranks.js';

/**
 * A function such as `mean` over the values in a window, computed as they enter and leave. Values leave only a
 * window that `slides`, and in the order in which they came. The state must be plain data, because checkpoints
 * store it.
 */
interface Aggregate<State> {
  isNumeric?: true;
  /**
   * True if the state grows with every value, even in a window that doesn't slide. Such values count towards a
   * rule's limit.
   */
  keepsValues?: true;
  start(): State;
  add(state: State, value: never, slides: boolean): void;
  remove(state: State, value: never): void;
  result(state: State, percent: number): unknown;
}

const define = <State>(aggregate: Aggregate<State>): Aggregate<unknown> => aggregate;

/** An aggregate that can be computed from the count, sum, spread and extremes of the values. */
const ofMoments = (result: (moments: Moments) => number | null): Aggregate<unknown> =>
  define<MomentQueue>({
    isNumeric: true,
    start: () => ({ older: [], newer: [], ofNewer: emptyMoments() }),
    add(queue, value: number, slides) {
      addToMoments(queue.ofNewer, value);
      if (slides) queue.newer.push(value);
    },
    remove: dequeue,
    result: ({ older, ofNewer }) => result(merged(older.at(-1) ?? emptyMoments(), ofNewer)),
  });

/** The aggregate that gives the first (0) or the last (-1) value in the window. */
const ofEnds = (which: 0 | -1): Aggregate<unknown> =>
  define<{ values: unknown[]; gone: number }>({
    start: () => ({ values: [], gone: 0 }),
    add({ values }, value: unknown, slides) {
      if (slides || values.length < 2) values.push(value);
      else values[1] = value;
    },
    remove(state) {
      if (++state.gone * 2 >= state.values.length)
        Object.assign(state, { values: state.values.slice(state.gone), gone: 0 });
    },
    result: ({ values, gone }) => values.at(which === 0 ? gone : -1) ?? null,
  });

const identity = (value: unknown): unknown => (typeof value === 'object' ? jsonOf(value) : value);

export const aggregates: Record<string, Aggregate<unknown>> = {
  count: define({
    start: () => ({ count: 0 }),
    add: (state, value: unknown) => (state.count += Number(value !== false)),
    remove: (state, value: unknown) => (state.count -= Number(value !== false)),
    result: ({ count }) => count,
  }),
  distinct: define({
    keepsValues: true,
    start: () => new Map<unknown, number>(),
    add: (counts, value: unknown) => void counts.set(identity(value), (counts.get(identity(value)) ?? 0) + 1),
    remove(counts, value: unknown) {
      const left = (counts.get(identity(value)) ?? 0) - 1;
      if (left > 0) counts.set(identity(value), left);
      else counts.delete(identity(value));
    },
    result: (counts) => counts.size,
  }),
  sum: ofMoments(({ sum }) => sum),
  mean: ofMoments(({ count, sum }) => (count > 0 ? sum / count : null)),
  min: ofMoments(({ count, min }) => (count > 0 ? min : null)),
  max: ofMoments(({ count, max }) => (count > 0 ? max : null)),
  stddev: ofMoments(({ count, spread }) => (count > 1 ? Math.sqrt(spread / (count - 1)) : null)),
  percentile: define<Ranks>({
    isNumeric: true,
    keepsValues: true,
    start: () => [],
    add: addRank,
    remove: removeRank,
    result: percentileOf,
  }),
  first: ofEnds(0),
  last: ofEnds(-1),
};

/**
 * Parses a call of an aggregate, such as `mean(cpu)`, `percentile(elapsedMs, 99)` or `count()`. Returns undefined
 * for any other expression.
 */
export function parseAggregate(
  source: string,
): { name: string; argument: string; percent: number } | undefined {
  const [, name = '', inner = ''] = /^\s*(\w+)\((.*)\)\s*$/s.exec(source) ?? [];
  const [, argument = inner, percent = 'NaN'] =
    name === 'percentile' ? (/^(.*),\s*(\d+(?:\.\d+)?)\s*$/s.exec(inner) ?? []) : [];
  // `sum(a) / count()` matches the pattern above too, but it is not one call: its first bracket closes before the
  // end.
  const isOneCall = !/^[^(]*\)/.test(inner.replace(/"[^"]*"|'[^']*'/g, ''));
  return isOneCall && Object.hasOwn(aggregates, name)
    ? { name, argument: argument.trim(), percent: Number(percent) }
    : undefined;
}

/** One entry of a rule's `values`. */
export interface Column {
  name: string;
  aggregate: Aggregate<unknown> | undefined;
  /** The aggregate's argument. With no aggregate, it is an expression over the group's key and the earlier values. */
  formula: Formula | undefined;
  percent: number;
}

/**
 * Computes the `values` of a rule that has a window. An event whose value is missing or null is left out of that
 * aggregate.
 */
export class Summary {
  readonly keepsValues: boolean;
  readonly #columns: readonly Column[];
  readonly #slides: boolean;

  constructor(columns: readonly Column[], slides: boolean) {
    this.#columns = columns;
    this.#slides = slides;
    this.keepsValues = columns.some(({ aggregate }) => aggregate?.keepsValues);
  }

  start(): unknown[] {
    return this.#columns.map(({ aggregate }) => aggregate?.start());
  }

  /**
   * Adds an event to every aggregate. Its values are appended to `added`, which `remove` needs when the event
   * leaves.
   */
  add(states: readonly unknown[], fields: Fields, added?: unknown[]): void {
    let index = 0;
    for (const { aggregate, formula } of this.#columns) {
      const value = !aggregate
        ? undefined
        : !formula
          ? true
          : aggregate.isNumeric
            ? formula.number(fields)
            : (formula.of(fields) ?? undefined);
      if (value !== undefined) aggregate?.add(states[index], value as never, this.#slides);
      added?.push(value);
      index++;
    }
  }

  remove(states: readonly unknown[], added: readonly unknown[]): void {
    this.#columns.forEach(
      ({ aggregate }, index) =>
        added[index] !== undefined && aggregate?.remove(states[index], added[index] as never),
    );
  }

  values(states: readonly unknown[], key: Fields): Fields {
    const values: Fields = {};
    this.#columns.forEach(({ name, aggregate, formula, percent }, index) => {
      values[name] = aggregate
        ? aggregate.result(states[index], percent)
        : (formula?.of(values, key) ?? null);
    });
    return values;
  }
}
