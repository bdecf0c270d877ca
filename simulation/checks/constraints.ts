import { type Interval, Tracker } from '../../runtime/constraints/tracker.js';
import { type Constraint, pathsOf } from '../../runtime/constraints/variables.js';
import { noCounts } from '../../schemas/counts.js';
import type { ConstraintReport } from '../report/report.js';
import type { Manifest } from '../run/manifest.js';
import { readSamples } from '../run/samples-file.js';

const fromObservations = new Set([...Object.keys(noCounts()), 'latency', 'lifecycles']);

/** The components whose missing observations could have changed what it read. */
function blindSpotsOf(constraint: Constraint, blind: readonly string[]): string[] {
  return blind.filter((name) =>
    pathsOf(constraint).some(([root = '', component = name, field = 'received']) => {
      if (root === 'components') return component === name && fromObservations.has(field);
      return fromObservations.has(root) && (root === 'lifecycles' || (constraint.component ?? name) === name);
    }),
  );
}

function doubtAbout(tracker: Tracker): string | undefined {
  if (tracker.error !== undefined) return `it could not be evaluated: ${tracker.error}`;
  if (tracker.answers === 0) return 'there was never any data for it';
  return tracker.isInGrace ? 'it was false, and still in its grace, when the run ended' : undefined;
}

const since = (startMs: number, { fromMs, toMs, observed }: Interval): Interval => ({
  fromMs: Math.round(fromMs - startMs),
  toMs: toMs === null ? null : Math.round(toMs - startMs),
  observed,
});

function reportOf(tracker: Tracker, startMs: number, blind: readonly string[]): ConstraintReport {
  const { constraint, violationCount } = tracker;
  const violations = tracker.violations.map((interval) => since(startMs, interval));
  const report = { ...constraint, violations, violationCount };
  const missing = blindSpotsOf(constraint, blind);
  if (missing.length > 0)
    return { ...report, result: 'inconclusive', reason: `observations of ${missing.join(', ')} are missing` };
  if (violationCount > 0) return { ...report, result: 'fail' };
  const reason = doubtAbout(tracker);
  return reason === undefined ? { ...report, result: 'pass' } : { ...report, result: 'inconclusive', reason };
}

/** Holds each constraint against a recording's samples. */
export async function checkConstraints(
  folder: string,
  constraints: readonly Constraint[],
  startMs: number,
  blind: readonly string[],
): Promise<ConstraintReport[]> {
  const trackers = constraints.map((constraint) => new Tracker(constraint));
  if (trackers.length > 0)
    await readSamples(folder, (sample) => trackers.forEach((tracker) => tracker.take(sample)));
  return trackers.map((tracker) => reportOf(tracker, startMs, blind));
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
