import { groupBy } from '../../../base/sets.js';
import type { Followed } from './events.js';
import { isRetry } from './flow.js';
import type { Inference } from './inference.js';

export interface Pace {
  rate: Inference<string>;
  count: number;
  within: Inference<string>;
}

const rates = { most: 50, oneAtATime: 10 };
const leastWithinSeconds = 3;
const workloadSeconds = 2;
const leastEvents = 20;

const median = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? 0;

/** Picks a rate that the slowest component keeps up with, and a `within` that outlasts the longest silence. */
export function paceOf({ events, targets }: Followed, isOneAtATime: boolean): Pace {
  const passages = events.flatMap((event) =>
    [...groupBy(event.deliveries, ({ component }) => component)].map(([component, deliveries]) => {
      const times = [
        ...deliveries.flatMap(({ atMs, answer }) => [atMs, answer?.atMs ?? atMs]),
        ...event.messages.filter(({ from }) => from === component).map(({ atMs }) => atMs),
        ...targets
          .flatMap((target) => (target.component === component ? (target.writes.get(event) ?? []) : []))
          .map(({ atMs }) => atMs),
      ];
      const wasRetried =
        new Set(deliveries.map(({ message }) => message)).size < deliveries.length ||
        deliveries.some(({ message }) => isRetry(message, event));
      return {
        component,
        event,
        times,
        wasRetried,
        startMs: deliveries[0]?.atMs ?? 0,
        endMs: Math.max(...times),
      };
    }),
  );
  // An event that waited behind others took only the time since the one before it was done.
  const workMs = Math.max(
    1,
    ...[
      ...groupBy(
        passages.filter(({ wasRetried }) => !wasRetried),
        ({ component }) => component,
      ).values(),
    ].map((own) => {
      const sorted = own.toSorted((a, b) => a.endMs - b.endMs);
      const times = sorted.map(
        ({ startMs, endMs }, index) => endMs - Math.max(startMs, sorted[index - 1]?.endMs ?? 0),
      );
      return Math.max(median(times), times.reduce((sum, each) => sum + each, 0) / times.length);
    }),
  );
  const rate = Math.max(1, Math.min(isOneAtATime ? rates.oneAtATime : rates.most, Math.floor(500 / workMs)));

  // A silence counts only while some event is under way.
  const spans = [...groupBy(passages, ({ event }) => event)].map(
    ([{ entry }, own]) => [entry.atMs, Math.max(...own.map(({ endMs }) => endMs))] as const,
  );
  const moments = [...spans.flat(), ...passages.flatMap(({ times }) => times)].sort((a, b) => a - b);
  const silenceMs = moments.reduce((longest, toMs, index) => {
    const fromMs = moments[index - 1] ?? toMs;
    return toMs - fromMs > longest && spans.some(([startMs, endMs]) => startMs <= fromMs && endMs >= toMs)
      ? toMs - fromMs
      : longest;
  }, 0);
  return {
    rate: { value: `${rate}/s`, basis: `The slowest component took ${Math.ceil(workMs)} ms for an event.` },
    count: Math.max(leastEvents, rate * workloadSeconds),
    within: {
      value: `${Math.max(leastWithinSeconds, Math.ceil((3 * silenceMs) / 1000))}s`,
      basis: `No event stood still for more than ${Math.ceil(silenceMs)} ms. Raise it if a retry waits longer than this.`,
      isGuess: true,
    },
  };
}
