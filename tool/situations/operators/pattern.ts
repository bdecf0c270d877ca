import type { Column } from '../aggregates.js';
import { type DetectorEvent, type Fields, justAfterMs } from '../event.js';
import type { Formula } from '../formula.js';
import type { Group } from '../groups.js';
import { valuesOf } from './each.js';
import { defineOperator, type RuleOperator, type OperatorContext } from './operator.js';
import {
  type Atom,
  extensionsOf,
  follows,
  boundEventsOf,
  type PartialMatch,
  type PatternStep,
} from './steps.js';

export interface Pattern {
  steps: readonly PatternStep[];
  withinMs: number;
  /** True for `overlap: skip`, which drops the partial matches that overlap a complete one. */
  skips: boolean;
  maxPerKey: number;
}

/** The group's partial matches, oldest first. Before them come the complete ones that wait for a longer match. */
type State = { partials: PartialMatch[] };

/**
 * The operator for `pattern`. Each event is offered to every partial match of its group, and may also start a new
 * one. A match that has passed its last step is a situation.
 */
export function pattern(
  { steps, withinMs, skips, maxPerKey }: Pattern,
  columns: readonly Column[],
  having: Formula | undefined,
): RuleOperator {
  const named = steps.flatMap(({ atoms }) => atoms).filter(({ name }) => name !== undefined);
  const readsNames = new Set(
    steps
      .flatMap(({ atoms, unless }) => [...atoms, ...unless])
      .filter(({ where }) => where?.names.some((name) => named.some((atom) => atom.name === name))),
  );
  const fresh = (time: number): PartialMatch => ({
    step: 0,
    count: 0,
    filled: 0,
    previous: undefined,
    sinceMs: time,
    firstMs: time,
    bound: [],
  });
  const isComplete = ({ step }: PartialMatch): boolean => step === steps.length;
  const isAbsence = ({ step }: PartialMatch): boolean => steps[step]?.atoms.length === 0;
  const deadlineOf = (partial: PartialMatch): number =>
    Math.min(
      partial.sinceMs + (steps[partial.step]?.withinMs ?? Infinity),
      isAbsence(partial) ? Infinity : partial.firstMs + withinMs,
    );

  /**
   * Whether the event fits the atom. `known` caches, for this event, the answers that are the same for every
   * partial match.
   */
  function fits(
    atom: Atom,
    event: DetectorEvent,
    partial: PartialMatch,
    known: Map<Atom, boolean>,
    context?: OperatorContext<State>,
  ): boolean {
    const { from, where, causedBy } = atom;
    if (!from.has(event.from)) return false;
    if (
      causedBy !== undefined &&
      !partial.bound.some(
        ([name, { id }]) => name === causedBy && id !== undefined && context?.descends(event, id),
      )
    )
      return false;
    if (!where || readsNames.has(atom))
      return !where || where.of(event.fields, boundEventsOf(named, partial)) === true;
    if (!known.has(atom)) known.set(atom, where.of(event.fields) === true);
    return known.get(atom) === true;
  }

  /**
   * Offers an event to a partial match, and returns the matches that result: none if it fails, and several if it
   * can go on in several ways. A match whose `step` is past the last one is complete.
   */
  function advance(
    partial: PartialMatch,
    event: DetectorEvent,
    time: number,
    known: Map<Atom, boolean>,
    context: OperatorContext<State>,
  ): PartialMatch[] {
    const step = steps[partial.step];
    if (!step) return [partial];
    const { count, filled, previous } = partial;
    const isDue =
      follows(event, previous, step.order) && (!previous || event.time - previous.time >= step.afterMs);
    const open = isDue
      ? step.atoms.filter(
          (atom, index) => !(filled & (1 << index)) && fits(atom, event, partial, known, context),
        )
      : [];
    const isForbidden =
      count === 0 &&
      filled === 0 &&
      follows(event, previous, step.order === 'strong' ? 'weak' : step.order) &&
      step.unless.some((atom) => fits(atom, event, partial, known, context));
    const stays =
      previous !== undefined || filled !== 0
        ? !isForbidden && (open.length > 0 ? step.take === 'any' : step.take !== 'next')
        : false;
    const rest = stays ? [partial] : [];
    if (open.length === 0) return rest;

    const met = step.needsAll ? open : open.slice(0, 1);
    const bound = [...partial.bound, ...met.map(({ name }) => [name, event] as const)];
    const nowFilled = met.reduce((bits, atom) => bits | (1 << step.atoms.indexOf(atom)), filled);
    if (step.needsAll && nowFilled !== 2 ** step.atoms.length - 1)
      return [{ ...partial, filled: nowFilled, bound }, ...rest];
    const own = step.needsAll ? bound.slice(-step.atoms.length).map(([, each]) => each) : [event];
    const span = {
      start: Math.min(...own.map(({ start }) => start)),
      time: Math.max(...own.map((each) => each.time)),
    };
    const moved = { ...partial, filled: 0, previous: span, sinceMs: time, bound };
    return [
      ...(count + 1 >= step.least ? [{ ...moved, step: partial.step + 1, count: 0 }] : []),
      ...(count + 1 < step.most ? [{ ...moved, count: count + 1 }] : []),
      ...rest,
    ];
  }

  /** The values to report for a complete match, or undefined if `having` rules it out. */
  function valuesFor(match: PartialMatch, { key }: Group<State>): Fields | undefined {
    const names = { ...key, ...boundEventsOf(named, match) };
    const values = valuesOf(columns, names);
    return !having || having.of(values, names) === true ? values : undefined;
  }

  /** Returns false if `having` rules the match out. */
  function report(
    match: PartialMatch,
    group: Group<State>,
    time: number,
    context: OperatorContext<State>,
  ): boolean {
    const values = valuesFor(match, group);
    const causes = [...new Set(match.bound.map(([, event]) => event))];
    const start = Math.min(time, ...causes.map((cause) => cause.start));
    if (values) context.whole(group, { start, time, values, causes });
    return values !== undefined;
  }

  /**
   * For `overlap: skip`. It reports the oldest complete match, with all the further events that its repeating steps have
   * taken, and returns the matches to keep. If such a longer match is still waiting out a final `not`, nothing is
   * reported yet. The shorter one is then kept, since it counts if the longer one fails.
   */
  function reportLongest(
    group: Group<State>,
    complete: readonly PartialMatch[],
    others: PartialMatch[],
    time: number,
    context: OperatorContext<State>,
  ): PartialMatch[] {
    const oldest = complete.find((match) => valuesFor(match, group));
    if (!oldest) return others;
    if (extensionsOf(oldest, others.filter(isAbsence)).some((match) => valuesFor(match, group)))
      return [...complete, ...others];
    const longest = [...extensionsOf(oldest, complete), oldest].find((match) =>
      report(match, group, time, context),
    );
    // A pattern that ends in `not` completes some time after its last event. Matches that began after that event
    // don't overlap it, so they are kept.
    const isLater = ({ firstMs }: PartialMatch): boolean => firstMs > (longest ?? oldest).sinceMs;
    return reportLongest(group, complete.filter(isLater), others.filter(isLater), time, context);
  }

  /** Reports the complete matches, keeps the others within the limits, and sets the timer for the next deadline. */
  function settle(
    group: Group<State>,
    matches: readonly PartialMatch[],
    time: number,
    context: OperatorContext<State>,
  ): void {
    const [complete, others] = [matches.filter(isComplete), matches.filter((match) => !isComplete(match))];
    if (!skips) for (const match of complete) report(match, group, time, context);
    let kept = skips ? reportLongest(group, complete, others, time, context) : others;
    if (kept.length > maxPerKey) context.overflowed('matches');
    kept = kept.slice(-maxPerKey);
    const before = group.state.partials.length;
    if (!context.hold(group, kept.length - before)) kept = kept.slice(kept.length - before);
    group.state.partials = kept;
    const dueMs = kept.reduce(
      (first, each) => (isComplete(each) ? first : Math.min(first, deadlineOf(each))),
      Infinity,
    );
    if (kept.length === 0) context.forget(group);
    else context.wake(group, dueMs + justAfterMs);
  }

  return defineOperator<State>({
    start: () => ({ partials: [] }),
    opens: (event) =>
      steps[0]?.atoms.some((atom) => fits(atom, event, fresh(event.time), new Map())) ?? false,
    take(group, event, time, context) {
      const known = new Map<Atom, boolean>();
      const all = [...group.state.partials, fresh(time)].flatMap((partial) =>
        advance(partial, event, time, known, context),
      );
      settle(group, all, time, context);
    },
    woken(group, time, context) {
      const left = group.state.partials.flatMap((partial) => {
        if (isComplete(partial) || deadlineOf(partial) >= time) return partial;
        return isAbsence(partial) ? { ...partial, step: steps.length } : [];
      });
      settle(group, left, time - justAfterMs, context);
    },
    finish(group, context) {
      // No longer match can complete now, so those that were waiting for one count.
      const waiting = group.state.partials.filter(isComplete);
      const lastMs = waiting.reduce((last, { sinceMs }) => Math.max(last, sinceMs), -Infinity);
      if (waiting.length > 0) settle(group, waiting, lastMs + (steps.at(-1)?.withinMs ?? 0), context);
    },
  });
}
