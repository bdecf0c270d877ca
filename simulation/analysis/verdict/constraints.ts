import type { Tally } from '../../../ledger/outcome.js';
import { Condition } from '../../../runtime/constraints/condition.js';
import { type Interval, ViolationTracker } from '../../../runtime/constraints/violations.js';
import { type Constraint, pathsOf, type Sample } from '../../../runtime/constraints/variables.js';
import { countNames } from '../../../runtime/constraints/counts.js';
import { counted, seconds } from '../../../base/text.js';
import type { ConstraintReport } from '../../recording/report.js';
import type { Manifest } from '../../recording/manifest.js';
import { readSamples } from '../../recording/samples-file.js';
import { lateCounts } from './late-counts.js';

/** What the judgement of the whole run adds to its samples. */
export interface Hindsight {
  manifest: Pick<Manifest, 'startMs' | 'scene' | 'deaths'>;
  blind: readonly string[];
  lifecycles: Tally;
  /** The recording lacks its end, so its counts are not the final ones. */
  isCut?: boolean;
}

const fromObservations = new Set<string>([...countNames, 'latency', 'lifecycles']);

/** The components whose missing observations could have changed what it read. */
function blindSpotsOf(constraint: Constraint, blind: readonly string[]): string[] {
  return blind.filter((name) =>
    pathsOf(constraint).some(([root = '', component = name, field = 'received']) => {
      if (root === 'components') return component === name && fromObservations.has(field);
      return fromObservations.has(root) && (root === 'lifecycles' || (constraint.component ?? name) === name);
    }),
  );
}

/** The last sample, with the lifecycles as they were judged, and `lostToo` of the unknown ones taken for lost. */
function judged(last: Sample, { emitted, succeeded, lost }: Tally, lostToo: number): Sample {
  return {
    ...last,
    lifecycles: {
      emitted,
      succeeded,
      open: emitted - succeeded,
      overdue: emitted - succeeded,
      lost: lost + lostToo,
    },
  };
}

function doubtAbout(
  tracker: ViolationTracker,
  last: Sample | undefined,
  { manifest, lifecycles }: Hindsight,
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
  // What never finished has no latency, however long it took.
  return lifecycles.unknown > 0 && (couldFail || reads('latency'))
    ? `${counted(lifecycles.unknown, 'unknown lifecycle')} could change it`
    : undefined;
}

const since = (startMs: number, { fromMs, toMs, observed }: Interval): Interval => ({
  fromMs: Math.round(fromMs - startMs),
  toMs: toMs === null ? null : Math.round(toMs - startMs),
  observed,
});

function reportOf(
  tracker: ViolationTracker,
  last: Sample | undefined,
  hindsight: Hindsight,
): ConstraintReport {
  const { constraint, violationCount } = tracker;
  const violations = tracker.violations.map((interval) => since(hindsight.manifest.startMs, interval));
  const { component, expression, graceMs } = constraint;
  const report = { component, expression, graceMs, violations, violationCount };
  const missing = blindSpotsOf(constraint, hindsight.blind);
  if (missing.length > 0)
    return { ...report, result: 'inconclusive', reason: `observations of ${missing.join(', ')} are missing` };
  if (violationCount > 0) return { ...report, result: 'fail' };
  const reason = doubtAbout(tracker, last, hindsight);
  return reason === undefined ? { ...report, result: 'pass' } : { ...report, result: 'inconclusive', reason };
}

/** Holds each constraint against a recording's samples. */
export async function checkConstraints(
  folder: string,
  constraints: readonly Constraint[],
  hindsight: Hindsight,
): Promise<ConstraintReport[]> {
  const trackers = constraints.map((constraint) => new ViolationTracker(constraint));
  const take = (sample: Sample): void => trackers.forEach((tracker) => tracker.take(sample));
  let last: Sample | undefined;
  const readsCounts = constraints
    .flatMap(pathsOf)
    .some((path) => countNames.some((name) => path.includes(name)));
  const complete = readsCounts ? await lateCounts(folder, hindsight.manifest.deaths) : undefined;
  if (trackers.length > 0) await readSamples(folder, (sample) => take((last = complete?.(sample) ?? sample)));
  if (last && !hindsight.isCut) take(judged(last, hindsight.lifecycles, 0));
  return trackers.map((tracker) => reportOf(tracker, last, hindsight));
}

/** The Tool checks these, so only those that were violated are known. */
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
