import { checksOf, constraintName } from './checks.js';
import type { Report } from '../recording/report.js';
import { readManifest } from '../recording/recording.js';
import { readSamples } from '../recording/samples-file.js';
import { graphOf, Series, situationLabel } from './pictures.js';
import type { Mark, Point, RunView } from './views.js';

const maxPoints = 600;
const maxMarks = 500;

/** Gathers all that the page of a finished run shows, from its report and its recording. */
export async function runViewOf(report: Report): Promise<RunView> {
  const { startMs, deaths } = readManifest(report.recording);
  const series = new Series(startMs, Math.max(500, report.runTimeMs / maxPoints));
  const points: Point[] = [];
  await readSamples(report.recording, (sample) => {
    const point = series.take(sample);
    if (point) points.push(point);
  });

  const labelled =
    (kind: Mark['kind'], label: string) =>
    ({ fromMs, toMs }: Pick<Mark, 'fromMs' | 'toMs'>): Mark => ({ kind, label: label.trim(), fromMs, toMs });
  const marks = [
    // Kills are marked at their deaths and not at their windows, because a kill that is aimed at a step may wait long
    // for that step.
    ...report.faults.flatMap(({ kind, label, windows, kills }) =>
      kills ? [] : windows.map(labelled('fault', `${kind} ${label}`)),
    ),
    ...deaths.flatMap(({ instance, atMs, recoveryMs, fault, stop }) =>
      fault === null || stop
        ? []
        : [
            labelled(
              'fault',
              `kill ${instance}`,
            )({ fromMs: Math.round(atMs - startMs), toMs: Math.round(atMs - startMs + (recoveryMs ?? 0)) }),
          ],
    ),
    ...report.detected.map((each) => labelled('situation', situationLabel(each))(each)),
    ...report.constraints.flatMap(({ component, expression, violations }) =>
      violations.map(labelled('violation', constraintName(component, expression))),
    ),
  ];
  const graph = graphOf({
    isLive: false,
    nodes: Object.entries(report.components).map(([name, { received, sent, latency }]) => ({
      name,
      traffic: received || sent,
      latencyMs: latency?.mean ?? null,
      violations: report.constraints
        .filter(({ component, result }) => component === name && result === 'fail')
        .map(({ expression }) => expression),
    })),
    edges: report.channels.map(({ from, to, queue, exchange, delivered }) => ({
      from,
      to,
      queue,
      exchange,
      traffic: delivered,
      depth: null,
    })),
    dependencies: (report.dependencies ?? []).map(({ calls, ...link }) => ({ ...link, traffic: calls })),
    losses: report.losses,
    faults: report.faults,
  });
  return {
    report,
    checks: checksOf(report),
    graph,
    points,
    marks: marks.slice(0, maxMarks),
  };
}
