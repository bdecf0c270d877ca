import { plain } from '../../../base/text.js';
import type { FaultRecord, Firing, Manifest } from '../../recording/manifest.js';
import type { FaultReport } from '../../recording/report.js';
import { deathsBy, isOffBroker, wasBusyUnobserved } from '../measures/faults.js';
import type { Check, Doubt, Evidence } from './check.js';
import { longerDrain, longerWithin, shorterHold } from './remedies.js';

const listed = (reasons: readonly string[]): string => `${reasons.map(plain).join('; ').replace(/\.$/, '')}.`;

/** Whether any event moved after the fault took effect. */
function metTraffic(
  record: FaultRecord,
  report: FaultReport,
  { activity, context, manifest }: Evidence,
): boolean {
  const deaths = report.kills ?? report.stops;
  if (deaths) return deaths.some((death) => !death.afterTraffic);
  const firstHit = activity.firstConnectionHits.get(record.id);
  if (firstHit) {
    const { lastTrafficMs } = activity;
    const { component, timeMs } = firstHit;
    return (
      wasBusyUnobserved(component, timeMs, manifest) ||
      (lastTrafficMs.has(component) && [...lastTrafficMs.values()].some((ms) => ms > timeMs))
    );
  }
  const wasFollowedByTraffic = ({ atMs, component }: Firing): boolean =>
    wasBusyUnobserved(component ?? '', atMs, manifest) ||
    [...context.ledger.incarnations.values()].some(
      (each) =>
        (component === undefined || each.components.has(component) || isOffBroker(component, context)) &&
        each.corrected(each.lastTrafficMs) > atMs,
    );
  // A fault that only the adapters fired has hit messages, so it has met traffic.
  if (record.fired === 0) return true;
  return record.firings.some((firing) => firing.metTraffic || wasFollowedByTraffic(firing));
}

const earlyHealings = {
  within: { when: 'nothing had moved for lifecycle.within', remedy: longerWithin },
  drain: { when: 'lifecycle.drain was up', remedy: longerDrain },
  duration: {
    when: 'the traffic ended with another fault still on that can hold events up',
    remedy: shorterHold,
  },
};

/**
 * The doubt about a fault that some events passed only after it was healed. There is none if it had hit its whole `count`.
 * Nor is there for one with no `count` that lasted until `drain` or `duration` was up, as a `slow` with no `for` often does.
 */
function earlyHealingDoubts(
  name: string,
  record: FaultRecord,
  report: FaultReport,
  manifest: Manifest,
): Doubt[] {
  const { planned, fired } = report;
  const isWithin = record.healedEarly === 'within';
  if (!record.healedEarly || (planned === null ? !isWithin : fired >= planned)) return [];
  const hits = planned === null ? `${fired}` : `${fired} of ${planned}`;
  const { when, remedy } = earlyHealings[record.healedEarly];
  const reason = `${name} had hit ${hits} events when ${when}. It was healed, and more events came after that.`;
  return [{ reason, remedies: [remedy(manifest)] }];
}

/** An application has survived a fault only if the fault was carried out as stated, and while events were flowing. */
export const ineffectiveFaults: Check = (evidence) => {
  const { manifest, measured } = evidence;
  return manifest.faults.flatMap((record, index): Doubt[] => {
    const { id, kind, label, windows, refusals, misses } = record;
    const report = measured.faults[index];
    const name = plain(`The fault ${kind} ${label}`.trim());
    const thirdOfRunMs = Math.max(100, Math.round(manifest.runTimeMs / 300) * 100);
    const startSooner = [
      { purpose: 'Start it while events flow', under: `the fault ${kind}`, line: `at: ${thirdOfRunMs}ms` },
    ];
    if (refusals.length > 0)
      return [{ reason: `${name} was not carried out as stated. ${listed(refusals)}` }];
    if (windows.length === 0 && misses.length === 0)
      return [
        { reason: `${name} never fired: the traffic was over before its time came.`, remedies: startSooner },
      ];
    const survivor = deathsBy(id, manifest.deaths).find((death) => !death.disconnected);
    if (survivor) {
      const signal = {
        purpose: 'Say how to send the program a signal',
        under: `system.components.${survivor.components[0]}`,
        line: 'signal: docker kill --signal $SIGNAL YOUR_CONTAINER',
      };
      const reason = `${name} left the program connected: it runs outside the process group of its command.`;
      return [{ reason, remedies: [signal] }];
    }
    const early = report ? earlyHealingDoubts(name, record, report, manifest) : [];
    if (early.length > 0) return early;
    if (!report?.fired)
      return [{ reason: `${name} never fired${misses.length > 0 ? `: ${listed(misses)}` : '.'}` }];
    return metTraffic(record, report, evidence)
      ? []
      : [{ reason: `${name} came after the traffic.`, remedies: startSooner }];
  });
};
