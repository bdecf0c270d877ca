import type { Candidate } from './candidates.js';
import type { ComponentProfile } from './system-profile.js';

/** What a system did to get over a fault. */
export interface Recovery {
  candidate: Candidate;
  restarted: string[];
  /** Those that got the event again from the broker, and those that got a second copy of it. */
  redelivered: string[];
  doubled: string[];
}

export function recoveryOf(
  candidate: Candidate,
  sites: readonly ComponentProfile[],
  restarted: readonly string[],
): Recovery {
  const those = (habit: 'getsAgain' | 'getsTwice'): string[] =>
    sites.filter(({ keys }) => keys.has(habit)).map(({ name }) => name);
  return {
    candidate,
    restarted: [...new Set(restarted)].sort(),
    redelivered: those('getsAgain'),
    doubled: those('getsTwice'),
  };
}

const isKill = ({ candidate }: Recovery): boolean => candidate.blows.some(({ entry }) => 'kill' in entry);

/** Faults at one component that it gets over in the same way are equivalent, but for the step at which it dies. */
const likeness = (recovery: Recovery): string => {
  const { candidate, restarted, redelivered, doubled } = recovery;
  return JSON.stringify([
    candidate.component,
    isKill(recovery) && candidate.column,
    restarted,
    redelivered,
    doubled,
  ]);
};

/** How much the second stands in the way of the recovery from the first. */
function interplay(first: Recovery, second: Recovery): number {
  const { component } = second.candidate;
  // A copy that comes from further up can arrive after a component has forgotten the original.
  const isFedAgain = first.doubled.includes(component) && first.candidate.component !== component;
  const isInvolved = [...first.doubled, ...first.redelivered, first.candidate.component].includes(component);
  return isFedAgain
    ? 2 + Number(isKill(second)) + Number(second.restarted.includes(component))
    : Number(isInvolved);
}

export interface Pair {
  first: Candidate;
  second: Candidate;
}

/** Of the single faults that were survived. Both of a pair must be able to hit one event. */
export function pairsOf(recoveries: readonly Recovery[]): { pairs: Pair[]; equivalent: number } {
  const single = recoveries.filter(({ candidate }) => candidate.blows.length === 1);
  const distinct = single.filter(
    (each) => each === single.find((other) => likeness(other) === likeness(each)),
  );
  const keysOf = ({ candidate }: Recovery): ReadonlySet<string> => candidate.blows[0]?.keys ?? new Set();
  const pairs = distinct
    .flatMap((first, index) =>
      distinct.slice(index + 1).map((second) => ({
        first,
        second,
        score: Math.max(interplay(first, second), interplay(second, first)),
      })),
    )
    .filter(({ first, second }) => [...keysOf(first)].some((key) => keysOf(second).has(key)))
    .sort((a, b) => b.score - a.score)
    .map(({ first, second }) => ({ first: first.candidate, second: second.candidate }));
  const among = (count: number): number => (count * (count - 1)) / 2;
  return { pairs, equivalent: among(single.length) - among(distinct.length) };
}
