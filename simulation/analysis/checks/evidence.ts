import type { Judge } from '../../../ledger/judge/judge.js';
import { doubts } from '../../../ledger/outcome.js';
import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import { counted, plain, quoted } from '../../../base/text.js';
import type { Activity } from '../measures/activity.js';
import { deathsBy, isOffBroker } from '../measures/faults.js';
import type { FaultReport, LossRow, Measurements, Remedy, Verdict } from '../../recording/report.js';
import type { SourceMeter } from '../measures/sources.js';
import type { FaultRecord, Firing, Manifest } from '../../recording/manifest.js';
import { entryDoubts } from './entry-doubts.js';
import * as remedies from './remedies.js';

export interface Evidence {
  manifest: Manifest;
  measured: Omit<Measurements, 'findings'>;
  unknowns: readonly LossRow[];
  activity: Activity;
  sources: SourceMeter;
  judge: Judge;
  context: JudgingContext;
}

/** A reason why the run can't be a pass, with the lines that would settle it. */
export interface Doubt {
  reason: string;
  remedies?: Remedy[];
}

export const endsWithoutStore = ({ ends, system }: JudgingContext): string[] => [
  ...new Set(
    ends.flatMap((places, entry) =>
      system.final?.ends[entry]?.store && !system.final.ends[entry].isShared
        ? []
        : places.map(({ component }) => component),
    ),
  ),
];

const listed = (reasons: readonly string[]): string => `${reasons.map(plain).join('; ').replace(/\.$/, '')}.`;

function traffic({ measured, unknowns }: Evidence): Doubt[] {
  const repeated = unknowns.filter((row) => row.cause === doubts.repeated);
  const workload = {
    purpose: 'Send some',
    under: 'the top level',
    line: "workload: { template: { id: 'e-${n}' }, count: 100, to: { queue: YOUR QUEUE } }",
  };
  const isIdle = measured.lifecycles.emitted === 0;
  return [
    ...(isIdle
      ? [
          {
            reason: 'There was no traffic: no event was emitted.',
            remedies: measured.lifecycles.refused > 0 ? [] : [workload],
          },
        ]
      : []),
    ...repeated.map((row) => ({
      reason: `${plain(row.from)} emitted ${counted(row.count, 'key')} more than once. Each event needs its own.`,
    })),
  ];
}

/** Whether some event moved after the fault took effect. */
function metTraffic(record: FaultRecord, report: FaultReport, { activity, context }: Evidence): boolean {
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
    [...context.ledger.incarnations.values()].some(
      (each) =>
        (component === undefined || each.components.has(component) || isOffBroker(component, context)) &&
        each.corrected(each.lastTrafficMs) > atMs,
    );
  return record.fired === 0 || record.firings.some((firing) => firing.metTraffic || isFollowed(firing));
}

function faults(evidence: Evidence): Doubt[] {
  const { manifest, measured } = evidence;
  return manifest.faults.flatMap((record, index): Doubt[] => {
    const { id, kind, label, windows, refusals, misses } = record;
    const report = measured.faults[index];
    const name = plain(`The fault ${kind} ${label}`.trim());
    const atMs = Math.max(100, Math.round(manifest.runTimeMs / 300) * 100);
    const sooner = [
      { purpose: 'Start it while events flow', under: `the fault ${kind}`, line: `at: ${atMs}ms` },
    ];
    if (refusals.length > 0)
      return [{ reason: `${name} was not carried out as stated. ${listed(refusals)}` }];
    if (windows.length === 0 && misses.length === 0)
      return [
        { reason: `${name} never fired: the traffic was over before its time came.`, remedies: sooner },
      ];
    const survivor = deathsBy(id, manifest.deaths).find((death) => !death.disconnected);
    if (survivor) {
      const signal = {
        purpose: 'Say how to reach the program',
        under: `system.components.${survivor.components[0]}`,
        line: 'signal: docker kill --signal $SIGNAL YOUR_CONTAINER',
      };
      const reason = `${name} left the program connected: it runs outside the process group of its command.`;
      return [{ reason, remedies: [signal] }];
    }
    if (!report?.fired)
      return [{ reason: `${name} never fired${misses.length > 0 ? `: ${listed(misses)}` : '.'}` }];
    return metTraffic(record, report, evidence)
      ? []
      : [{ reason: `${name} came after the traffic.`, remedies: sooner }];
  });
}

function order({ measured }: Evidence): Doubt[] {
  const byStore = {
    purpose: 'Give each group several events, and read their order from the store',
    under: 'lifecycle',
    line: 'order: { by: YOUR EXPRESSION, in: effects }',
  };
  return measured.order?.groups === 0 && measured.lifecycles.emitted > 0
    ? [
        {
          reason: 'No group of lifecycle.order had two events whose order could be seen.',
          remedies: [byStore],
        },
      ]
    : [];
}

/** The broker forgets a message as it sends it to such a consumer, so only the store can vouch for it. */
function autoAckEnds({ manifest, activity, context }: Evidence): Doubt[] {
  const died = new Set(manifest.deaths.flatMap((death) => death.components));
  return endsWithoutStore(context)
    .filter((name) => died.has(name) && activity.autoAckers.has(name))
    .map((name) => ({
      reason: `${plain(name)} uses auto-ack and died. Only lifecycle.effects can show what it had finished.`,
      remedies: [remedies.effects],
    }));
}

/** An end may wrap an event that it can't handle in a report of the error, and so hide its key. */
function keylessSideQueues({ context, measured }: Evidence): Doubt[] {
  const ends = context.rules.parked ? [] : endsWithoutStore(context);
  return (context.system.final?.unmatched ?? []).flatMap(({ keyless, ...route }) => {
    const { component, routingKey } = route;
    const isForSome = keyless > 0 && keyless < (measured.components[component]?.received ?? 0);
    const isUnread = (name: string): boolean => {
      const { depth = 0, consumers = 0 } = context.system.queues?.get(name) ?? {};
      return depth > 0 && consumers === 0 && context.consumersAfter(name, routingKey).length === 0;
    };
    const queue = ends.includes(component) && isForSome ? context.queuesOf(route).find(isUnread) : undefined;
    if (queue === undefined) return [];
    const reason = `${plain(component)} sent ${counted(keyless, 'message')} with no key to queue ${quoted(queue)}, which nobody reads. They may be failed events.`;
    return [{ reason, remedies: [remedies.effects] }];
  });
}

function keyGaps({ judge, context }: Evidence): Doubt[] {
  const key =
    context.rules.key === null
      ? 'The run has no lifecycle.key, so it'
      : `The key ${plain(context.rules.key)}`;
  return judge.keyGaps.map(({ from, to, field, hasOtherValues }) => ({
    reason:
      `${key} finds ${hasOtherValues ? 'other values than the keys of the events' : 'nothing'} in what ${plain(from)} sends to ${plain(to)}.` +
      (field === undefined ? '' : ` There, ${plain(field)} has those values.`),
    remedies: [remedies.keyOf([from, to], field)],
  }));
}

function restlessness({ manifest }: Evidence): Doubt[] {
  const reason =
    'The system had not come to rest when lifecycle.drain was up, so more may yet happen to its events.';
  return manifest.isRestless ? [{ reason, remedies: [remedies.longerDrain(manifest)] }] : [];
}

/** Why a run with no failed expectation is still no pass. */
export function missingEvidence(evidence: Evidence): Doubt[] {
  const { spoiled, problems } = evidence.manifest;
  const checks = [keyGaps, traffic, faults, order, entryDoubts, autoAckEnds, keylessSideQueues, restlessness];
  return [
    ...[...spoiled, ...problems].map((reason) => ({ reason })),
    ...checks.flatMap((check) => check(evidence)),
  ];
}

/** A proven failure outranks missing evidence. */
export function verdictOf(checks: readonly { result: Verdict }[], reasons: readonly string[]): Verdict {
  if (checks.some(({ result }) => result === 'fail')) return 'fail';
  return reasons.length === 0 && checks.every(({ result }) => result === 'pass') ? 'pass' : 'inconclusive';
}
