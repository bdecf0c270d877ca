import type { Tally } from '../../../ledger/outcome.js';
import { Condition } from '../../../constraints/condition.js';
import { type Interval, ViolationTracker } from '../../../constraints/violations.js';
import { type Constraint, pathsOf, type Sample } from '../../../constraints/variables.js';
import { countNames } from '../../../reporting/counts.js';
import { counted, seconds } from '../../../base/text.js';
import type { ConstraintReport } from '../../recording/report.js';
import type { Manifest } from '../../recording/manifest.js';
import { readSamples } from '../../recording/samples-file.js';
import { lateCounts } from './late-counts.js';

/** What is known about a run once it has been judged, beyond what its samples show. */
export interface JudgedRun {
  manifest: Pick<Manifest, 'startMs' | 'scene' | 'deaths'>;
  componentsWithGaps: readonly string[];
  lifecycles: Tally;
  /** The recording lacks its end, so its counts are not the final ones. */
  isCut?: boolean;
}

/** The variables of a constraint that are computed from observations, and so are wrong if some are missing. */
const fromObservations = new Set<string>([...countNames, 'latency', 'lifecycles']);

/** Gives the components whose missing observations could have changed a value that the constraint reads. */
function gapsThatAffect(constraint: Constraint, componentsWithGaps: readonly string[]): string[] {
  return componentsWithGaps.filter((name) =>
    pathsOf(constraint).some(([root = '', component = name, field = 'received']) => {
      if (root === 'components') return component === name && fromObservations.has(field);
      return fromObservations.has(root) && (root === 'lifecycles' || (constraint.component ?? name) === name);
    }),
  );
}

/**
 * Gives the last sample with its lifecycle counts replaced by the final ones. `unknownAsLost` says how many of the
 * unknown lifecycles to count as lost.
 */
function judged(last: Sample, { emitted, succeeded, lost }: Tally, unknownAsLost: number): Sample {
  return {
    ...last,
    lifecycles: {
      emitted,
      succeeded,
      open: emitted - succeeded,
      overdue: emitted - succeeded,
      lost: lost + unknownAsLost,
    },
  };
}

/** Says why a constraint that was never violated still cannot be said to have held. Undefined if it did hold. */
function doubtAbout(
  tracker: ViolationTracker,
  last: Sample | undefined,
  { manifest, lifecycles }: JudgedRun,
): string | undefined {
  const { constraint } = tracker;
  const reads = (...names: string[]): boolean =>
    pathsOf(constraint).some((path) => names.some((name) => path.includes(name)));
  if (tracker.error !== undefined) return `it could not be evaluated: ${tracker.error}`;
  if (tracker.answers === 0) return 'there was never any data for it';
  if (tracker.isInGrace) return 'it was false, and still in its grace, when the run ended';
  const awayMs = Math.max(
    0,
    ...manifest.scene.outages.map(({ fromMs, toMs }) => (toMs ?? Infinity) - fromMs),
  );
  if (awayMs > constraint.graceMs && reads('queues', 'queueDepth'))
    return `the broker could not be asked for ${seconds(awayMs)}`;
  const couldFail =
    last &&
    reads('lifecycles') &&
    new Condition(constraint).of(judged(last, lifecycles, lifecycles.unknown)).is === 'false';
  // A lifecycle that was not seen to finish is in no latency figure, however long it took.
  return lifecycles.unknown > 0 && (couldFail || reads('latency'))
    ? `${counted(lifecycles.unknown, 'unknown lifecycle')} could change it`
    : undefined;
}

const since = (startMs: number, { fromMs, toMs, observed }: Interval): Interval => ({
  fromMs: Math.round(fromMs - startMs),
  toMs: toMs === null ? null : Math.round(toMs - startMs),
  observed,
});

function reportOf(tracker: ViolationTracker, last: Sample | undefined, run: JudgedRun): ConstraintReport {
  const { constraint, violationCount } = tracker;
  const violations = tracker.violations.map((interval) => since(run.manifest.startMs, interval));
  const { component, expression, graceMs } = constraint;
  const report = { component, expression, graceMs, violations, violationCount };
  const missing = gapsThatAffect(constraint, run.componentsWithGaps);
  if (missing.length > 0)
    return { ...report, result: 'inconclusive', reason: `observations of ${missing.join(', ')} are missing` };
  if (violationCount > 0) return { ...report, result: 'fail' };
  const reason = doubtAbout(tracker, last, run);
  return reason === undefined ? { ...report, result: 'pass' } : { ...report, result: 'inconclusive', reason };
}

/** Evaluates each constraint on every sample of a recording. */
export async function checkConstraints(
  folder: string,
  constraints: readonly Constraint[],
  run: JudgedRun,
): Promise<ConstraintReport[]> {
  const trackers = constraints.map((constraint) => new ViolationTracker(constraint));
  const take = (sample: Sample): void => trackers.forEach((tracker) => tracker.take(sample));
  let last: Sample | undefined;
  const readsCounts = constraints
    .flatMap(pathsOf)
    .some((path) => countNames.some((name) => path.includes(name)));
  const complete = readsCounts ? await lateCounts(folder, run.manifest.deaths) : undefined;
  if (trackers.length > 0) await readSamples(folder, (sample) => take((last = complete?.(sample) ?? sample)));
  if (last && !run.isCut) take(judged(last, run.lifecycles, 0));
  return trackers.map((tracker) => reportOf(tracker, last, run));
}

/**
 * Reports the constraints of `system.metamodels`. The Tool evaluates these, and announces only violations, so those
 * that held are not listed.
 */
export function elementConstraints({ elementViolations, startMs }: Manifest): ConstraintReport[] {
  return [...new Set(elementViolations.map(({ expression }) => expression))].map((expression) => {
    const violations = elementViolations
      .filter((each) => each.expression === expression)
      .map((interval) => since(startMs, interval));
    return {
      component: null,
      expression,
      graceMs: 0,
      result: 'fail',
      violations,
      violationCount: violations.length,
    };
  });
}
