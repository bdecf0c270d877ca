import { type Delivery, has } from '../../ledger/fold/steps.js';
import type { Trail } from '../../ledger/fold/trail.js';
import { openRecording } from '../analysis/measures/open-recording.js';
import { readManifest } from '../recording/recording.js';
import type { Candidate } from './candidates.js';

/** What a system did to recover from a fault that it survived. */
export interface Recovery {
  candidate: Candidate;
  restarted: string[];
  /** The components to which the broker redelivered the event. */
  redelivered: string[];
  /** The components that got a second copy of it from a sender. */
  doubled: string[];
}

const isRedelivery = (step: Delivery): boolean => has(step, 'redelivered');

const isSecondCopy = (step: Delivery, { deliveries }: Trail): boolean =>
  !isRedelivery(step) &&
  deliveries.some(
    (other) =>
      other !== step &&
      other.component === step.component &&
      other.from === step.from &&
      other.queue === step.queue &&
      !isRedelivery(other),
  );

/** `trails` are those of the events that were sent while the fault was on. */
export function recoveryOf(
  candidate: Candidate,
  trails: readonly Trail[],
  restarted: readonly string[],
): Recovery {
  const those = (test: (step: Delivery, trail: Trail) => boolean): string[] =>
    [
      ...new Set(
        trails.flatMap((trail) =>
          trail.deliveries.filter((step) => test(step, trail)).map(({ component }) => component),
        ),
      ),
    ].sort();
  return {
    candidate,
    restarted: [...new Set(restarted)].sort(),
    redelivered: those(isRedelivery),
    doubled: those(isSecondCopy),
  };
}

/** The same, for a trial that had only this candidate. */
export async function recoveryInRun(candidate: Candidate, recording: string): Promise<Recovery> {
  const manifest = readManifest(recording);
  const judge = await openRecording(recording, manifest, { disruptions: manifest.upsets });
  const trails = Array.from(judge.judgements(), ([, { trail }]) => trail);
  return recoveryOf(
    candidate,
    trails,
    manifest.deaths.flatMap(({ components }) => components),
  );
}

const isKill = ({ candidate }: Recovery): boolean => candidate.faults.some(({ entry }) => 'kill' in entry);

/**
 * Two faults are equivalent if they hit the same component and the system recovers from them in the same way. Kills at
 * different steps never are.
 */
const equivalenceKey = (recovery: Recovery): string => {
  const { candidate, restarted, redelivered, doubled } = recovery;
  return JSON.stringify([
    candidate.component,
    isKill(recovery) && candidate.column,
    restarted,
    redelivered,
    doubled,
  ]);
};

/**
 * Scores how likely the second fault is to disturb the recovery from the first. Pairs with higher scores are tried
 * first.
 */
function interference(first: Recovery, second: Recovery): number {
  const { component } = second.candidate;
  // A copy that comes from further upstream can arrive after a restarted component has forgotten the original.
  const isFedAgain = first.doubled.includes(component) && first.candidate.component !== component;
  const isInvolved = [...first.doubled, ...first.redelivered, first.candidate.component].includes(component);
  return isFedAgain
    ? 2 + Number(isKill(second)) + Number(second.restarted.includes(component))
    : Number(isInvolved);
}

const pairOf = (first: Candidate, second: Candidate): Candidate => ({
  name: `${first.name} and ${second.name}`,
  component: second.component,
  column: second.column,
  occasion: undefined,
  faults: [...first.faults, ...second.faults],
  together: true,
});

/**
 * Makes pairs of the single faults that were survived, the most promising first. Two faults are paired only if they can
 * hit the same event. `equivalent` counts the pairs that another pair stands for.
 */
export function pairsOf(recoveries: readonly Recovery[]): { pairs: Candidate[]; equivalent: number } {
  const single = recoveries.filter(
    ({ candidate: { faults, isAlone } }) => faults.length === 1 && faults[0]?.keys && !isAlone,
  );
  const distinct = single.filter(
    (each) => each === single.find((other) => equivalenceKey(other) === equivalenceKey(each)),
  );
  const keysOf = ({ candidate }: Recovery): ReadonlySet<string> => candidate.faults[0]?.keys ?? new Set();
  const pairs = distinct
    .flatMap((first, index) =>
      distinct.slice(index + 1).map((second) => ({
        first,
        second,
        score: Math.max(interference(first, second), interference(second, first)),
      })),
    )
    .filter(({ first, second }) => [...keysOf(first)].some((key) => keysOf(second).has(key)))
    .sort((a, b) => b.score - a.score)
    .map(({ first, second }) => pairOf(first.candidate, second.candidate));
  const among = (count: number): number => (count * (count - 1)) / 2;
  return { pairs, equivalent: among(single.length) - among(distinct.length) };
}
