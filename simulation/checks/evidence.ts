import { doubts } from '../../ledger/outcome.js';
import type { Survey } from '../../ledger/survey.js';
import { counted, plain } from '../../schemas/text.js';
import type { Activity } from '../report/activity.js';
import { deathsBy } from '../report/faults.js';
import type { FaultReport, LossRow, Measurements, Verdict } from '../report/report.js';
import type { FaultRecord, Firing, Manifest } from '../run/manifest.js';

export interface Evidence {
  manifest: Manifest;
  measured: Omit<Measurements, 'findings'>;
  unknowns: readonly LossRow[];
  activity: Activity;
  survey: Survey;
}

const listed = (reasons: readonly string[]): string => `${reasons.map(plain).join('; ').replace(/\.$/, '')}.`;

function traffic({ measured, unknowns }: Evidence): string[] {
  const repeated = unknowns.filter((row) => row.cause === doubts.repeated);
  return [
    ...(measured.lifecycles.emitted === 0 ? ['There was no traffic: no event was emitted.'] : []),
    ...repeated.map(
      (row) =>
        `${plain(row.from)} emitted ${counted(row.count, 'key')} more than once. Each event needs its own.`,
    ),
  ];
}

/** Whether some event moved after the fault took effect. */
function metTraffic(record: FaultRecord, report: FaultReport, { activity, survey }: Evidence): boolean {
  const deaths = report.kills ?? report.stops;
  if (deaths) return deaths.some((death) => !death.afterTraffic);
  const strike = activity.strikes.get(record.id);
  if (strike) {
    const { lastTrafficMs } = activity;
    return (
      lastTrafficMs.has(strike.component) && [...lastTrafficMs.values()].some((ms) => ms > strike.timeMs)
    );
  }
  const isFollowed = ({ atMs, component }: Firing): boolean =>
    [...survey.ledger.incarnations.values()].some(
      (each) =>
        (component === undefined || each.components.has(component)) &&
        each.corrected(each.lastTrafficMs) > atMs,
    );
  return record.fired === 0 || record.firings.some((firing) => firing.metTraffic || isFollowed(firing));
}

function faults(evidence: Evidence): string[] {
  const { manifest, measured } = evidence;
  return manifest.faults.flatMap((record, index) => {
    const { id, kind, label, windows, refusals, misses } = record;
    const report = measured.faults[index];
    const name = plain(`The fault ${kind} ${label}`.trim());
    if (refusals.length > 0) return [`${name} was not carried out as stated. ${listed(refusals)}`];
    if (windows.length === 0 && misses.length === 0)
      return [`${name} never fired: the traffic was over before its time came.`];
    if (deathsBy(id, manifest.deaths).some((death) => !death.disconnected))
      return [`${name} left the program connected: it runs outside the process group of its command.`];
    if (!report?.fired) return [`${name} never fired${misses.length > 0 ? `: ${listed(misses)}` : '.'}`];
    return metTraffic(record, report, evidence) ? [] : [`${name} came after the traffic.`];
  });
}

function order({ measured }: Evidence): string[] {
  return measured.order?.groups === 0 && measured.lifecycles.emitted > 0
    ? ['No group of lifecycle.order had two events whose order could be seen.']
    : [];
}

/** A lifecycle whose every observation is missing is in no class at all. */
function sources({ survey }: Evidence): string[] {
  const blind = survey.blindComponents.filter((name) => survey.rules.sources?.includes(name) ?? true);
  return blind.length > 0
    ? [`Observations of ${plain(blind.join(', '))} are missing, and whole events may be with them.`]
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
        `${plain(name)} publishes without confirms and was cut off. What it sent into the break is lost, and cannot be counted.`,
    );
}

/** The broker forgets a message as it sends it to such a consumer, so only the store can vouch for it. */
function autoAckSinks({ manifest, activity, survey }: Evidence): string[] {
  if (survey.scene.stored) return [];
  const sinks = new Set(survey.rules.endsAt.flat().map((place) => place.component));
  const died = manifest.deaths.flatMap((death) => death.components);
  return [...new Set(died)]
    .filter((name) => sinks.has(name) && activity.autoAckers.has(name))
    .map(
      (name) =>
        `${plain(name)} uses auto-ack and died. Only lifecycle.effects can show what it had finished.`,
    );
}

/** Why a run with no failed expectation is still no pass. */
export function missingEvidence(evidence: Evidence): string[] {
  return [
    ...evidence.manifest.problems,
    ...[traffic, faults, order, sources, cutOffSources, autoAckSinks].flatMap((check) => check(evidence)),
  ];
}

/** A proven failure outranks missing evidence. */
export function verdictOf(checks: readonly { result: Verdict }[], reasons: readonly string[]): Verdict {
  if (checks.some(({ result }) => result === 'fail')) return 'fail';
  return reasons.length === 0 && checks.every(({ result }) => result === 'pass') ? 'pass' : 'inconclusive';
}
