import type { Judge } from '../../ledger/judge/judge.js';
import { doubts, isLost } from '../../ledger/outcome.js';
import { endsWithoutStore } from '../analysis/measures/effects.js';
import { openRecording } from '../analysis/measures/open-recording.js';
import { differencesByKey, fieldsIn } from '../analysis/measures/outputs.js';
import type { Manifest } from '../recording/manifest.js';
import { readManifest } from '../recording/recording.js';
import type { Report } from '../recording/report.js';
import { checksOf } from '../render/checks.js';
import { type Harm, isLoop } from './cause.js';
import { type Recovery, recoveryOf } from './pairs.js';
import type { Round } from './rounds.js';

/**
 * What a trial of many rounds shows about one of them.
 *
 * - `survived`: its faults fired, and the trial passed, or would have but for other faults that never fired.
 * - `suspect`: its events came to harm or were left in doubt, so it needs a trial of its own.
 * - `unfired`: one of its faults found nothing to act on.
 * - `unprovable`: only `effects` or `accepted` could show how it ended.
 * - `unclear`: nothing points to it, but the trial did not pass.
 */
export type RoundResult = { round: Round } & (
  | { is: 'survived'; recovery: Recovery }
  | { is: 'suspect'; harm: Harm | undefined }
  | { is: 'unfired' | 'unprovable' | 'unclear' }
);

function harmOf({ keys }: Round, { findings }: Report, judge: Judge): Harm | undefined {
  const loop = findings.find(
    (finding) => isLoop(finding) && finding.examples.some((key) => keys.includes(key)),
  );
  if (loop) return { loopAt: loop.at };
  const judgements = keys.flatMap((key) => judge.judgementOf(key) ?? []);
  const [loss] = judgements.flatMap(({ outcome }) => (isLost(outcome) ? outcome.loss : []));
  if (loss) return { loss };
  const key = keys.find((each) => judge.judgementOf(each)?.doubled === 'yes');
  if (key === undefined) return undefined;
  const entry = judge.context.system.final?.ends.findIndex(({ store }) => store?.hasRepeat(key)) ?? -1;
  return { doubledAt: judge.judgementOf(key)?.handled[entry]?.[0]?.component ?? 'the store' };
}

/** Whether the round killed or hit an end that has no store, or a source whose events no `accepted` lists. */
function lacksEvidence(round: Round, died: readonly string[], report: Report, judge: Judge): boolean {
  const { context } = judge;
  const { component } = round.candidate;
  const storeless = endsWithoutStore(context);
  const isAtDependency = round.faults.some((index) => report.faults[index]?.dependency !== undefined);
  if (died.some((name) => storeless.includes(name)) || (isAtDependency && storeless.includes(component)))
    return true;
  const wasRefused = round.keys.some((key) => judge.outcomeOf(key)?.class === 'refused');
  return !context.system.final?.accepted && (wasRefused || !context.ledger.flow.receivers.has(component));
}

const diedIn = ({ fromMs, toMs }: Round, { deaths }: Manifest): string[] =>
  deaths.filter(({ atMs }) => atMs >= fromMs && atMs <= toMs).flatMap(({ components }) => components);

/** The remedy that adds `effects` or `accepted`, if the run asks for one. */
export const missingLineOf = ({ remedies }: Report): Report['remedies'][number] | undefined =>
  remedies.find(({ line }) => /\b(effects|accepted): /.test(line));

/**
 * The first fault that shows a bug goes into its finding, and so should be the one that does so most reliably. A duplicate or a
 * lost ack repeats a message for certain, whereas what a kill repeats depends on what else is in flight.
 */
export function surestFirst(results: readonly RoundResult[]): RoundResult[] {
  function sureness(result: RoundResult): number {
    const isRepeat = result.is === 'suspect' && result.harm !== undefined && !('loss' in result.harm);
    const { occasion, faults } = result.round.candidate;
    if (!isRepeat || faults.some(({ isTimed }) => isTimed)) return 0;
    return occasion === 'repeat' ? 2 : Number(occasion === 'connection');
  }
  return results.toSorted((a, b) => sureness(b) - sureness(a));
}

export async function roundResults(rounds: readonly Round[], report: Report): Promise<RoundResult[]> {
  const manifest = readManifest(report.recording);
  const judge = await openRecording(report.recording, manifest, { disruptions: manifest.upsets });
  const wasCarriedOut = report.faults.map(({ fired, refusals }) => fired > 0 && refusals.length === 0);
  const hasFired = ({ faults }: Round): boolean => faults.every((index) => wasCarriedOut[index]);
  const unfiredCount = wasCarriedOut.filter((isSo) => !isSo).length;
  // Each fault that never fired gives the report one reason.
  const isSound =
    report.reasons.length === unfiredCount && checksOf(report).every(({ result }) => result === 'pass');

  const differences = differencesByKey(manifest.comparison);
  // A wrong running total stays wrong, so a round is blamed for a difference only if the event before its own had none.
  const differenceIn = ({ keys }: Round, before: Round | undefined): Harm | undefined =>
    differences.has(before?.keys.at(-1) ?? '')
      ? undefined
      : fieldsIn(keys.flatMap((key) => differences.get(key) ?? []))[0];

  return rounds.map((round, index): RoundResult => {
    const died = diedIn(round, manifest);
    if (isSound && !round.isStalled)
      return hasFired(round)
        ? {
            round,
            is: 'survived',
            recovery: recoveryOf(
              round.candidate,
              round.keys.flatMap((key) => judge.judgementOf(key)?.trail ?? []),
              died,
            ),
          }
        : { round, is: 'unfired' };
    const harm = harmOf(round, report, judge) ?? differenceIn(round, rounds[index - 1]);
    // The death of an end with no store leaves the events of all earlier rounds unproven too.
    const isInDoubt = round.keys.some((key) => {
      const outcome = judge.outcomeOf(key);
      return outcome?.class === 'unknown' && outcome.loss.cause !== doubts.unproven;
    });
    if (harm || round.isStalled || isInDoubt) return { round, is: 'suspect', harm };
    if (!hasFired(round)) return { round, is: 'unfired' };
    return {
      round,
      is: missingLineOf(report) && lacksEvidence(round, died, report, judge) ? 'unprovable' : 'unclear',
    };
  });
}
