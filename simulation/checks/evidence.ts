import { doubts } from '../../ledger/outcome.js';
import type { Survey } from '../../ledger/survey.js';
import { counted } from '../../runtime/text.js';
import type { Activity } from '../report/activity.js';
import type { ExpectationReport, LossRow, Measurements, Verdict } from '../report/report.js';
import type { Manifest } from '../run/manifest.js';

export interface Evidence {
  manifest: Manifest;
  measured: Measurements;
  unknowns: readonly LossRow[];
  activity: Activity;
  survey: Survey;
}

function traffic({ measured, unknowns }: Evidence): string[] {
  const repeated = unknowns.filter((row) => row.cause === doubts.repeated);
  return [
    ...(measured.lifecycles.emitted === 0 ? ['There was no traffic: no event was emitted.'] : []),
    ...repeated.map(
      (row) => `${row.from} emitted ${counted(row.count, 'key')} more than once. Each event needs its own.`,
    ),
  ];
}

function faults({ manifest, measured, activity }: Evidence): string[] {
  return manifest.faults.flatMap(({ id, kind, label, started, refusals }, index) => {
    const { fired = 0, kills = [] } = measured.faults[index] ?? {};
    const name = `The fault ${kind} ${label}`;
    if (!started) return [`${name} never fired: the traffic was over before its time came.`];
    if (manifest.deaths.some((death) => death.fault === id && !death.disconnected)) {
      return [`${name} left the program connected: it runs outside the process group of its command.`];
    }
    if (fired === 0)
      return [
        `${name} never fired${refusals.length > 0 ? ` (${refusals.join('; ')})` : ''}.${index > 0 ? ' A step takes only the first fault that hits it.' : ''}`,
      ];
    const strike = activity.strikes.get(id);
    const isTooLate =
      strike && ![...activity.lastTrafficMs.values()].some((timeMs) => timeMs > strike.timeMs);
    const isIdle = strike && !activity.lastTrafficMs.has(strike.component);
    return isTooLate || isIdle || (kills.length > 0 && kills.every((kill) => kill.afterTraffic))
      ? [`${name} came after the traffic.`]
      : [];
  });
}

/** A lifecycle whose every observation is missing is in no class at all. */
function sources({ survey }: Evidence): string[] {
  const blind = survey.blindComponents.filter((name) => survey.rules.sources?.includes(name) ?? true);
  return blind.length > 0
    ? [`Observations of ${blind.join(', ')} are missing, and whole events may be with them.`]
    : [];
}

/** What a source writes to a broken connection never reaches the proxy, and without confirms nobody learns of it. */
function cutOffSources({ activity, survey }: Evidence): string[] {
  const { flow } = survey.ledger;
  const isSource = (name: string): boolean =>
    survey.rules.sources?.includes(name) ??
    (!flow.receivers.has(name) || survey.ends.flat().some((end) => end.component === name));
  return [...activity.cutOff]
    .filter((name) => isSource(name) && activity.unconfirmedSenders.has(name))
    .map(
      (name) =>
        `${name} publishes without confirms and was cut off. What it sent into the break is lost, and cannot be counted.`,
    );
}

/** The broker forgets a message as it sends it to such a consumer, so only the store can vouch for it. */
function autoAckSinks({ manifest, activity, survey }: Evidence): string[] {
  if (survey.scene.stored) return [];
  const sinks = new Set(survey.rules.endsAt.flat().map((place) => place.component));
  const died = manifest.deaths.flatMap((death) => death.components);
  return [...new Set(died)]
    .filter((name) => sinks.has(name) && activity.autoAckers.has(name))
    .map((name) => `${name} uses auto-ack and died. Only lifecycle.effects can show what it had finished.`);
}

/** Why a run with no failed expectation is still no pass. */
export function missingEvidence(evidence: Evidence): string[] {
  return [
    ...evidence.manifest.problems,
    ...[traffic, faults, sources, cutOffSources, autoAckSinks].flatMap((check) => check(evidence)),
  ];
}

/** A proven failure outranks missing evidence. */
export function verdictOf(expectations: readonly ExpectationReport[], reasons: readonly string[]): Verdict {
  if (expectations.some(({ result }) => result === 'fail')) return 'fail';
  return reasons.length === 0 && expectations.every(({ result }) => result === 'pass')
    ? 'pass'
    : 'inconclusive';
}
