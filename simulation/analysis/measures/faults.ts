import type { Incarnation } from '../../../ledger/fold/incarnation.js';
import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import { faultOf } from '../../../schemas/observation.js';
import type { Death, Manifest } from '../../recording/manifest.js';
import type { FaultReport, KillReport } from '../../recording/report.js';

/** These kinds of fault count as fired once for each instance that they made exit. */
export const deadly = new Set(['kill', 'killSource', 'stop']);

export const deathsBy = (id: string, deaths: readonly Death[]): Death[] =>
  deaths.filter(({ fault }) => fault !== null && faultOf(fault) === id);

/**
 * Whether a component neither consumes nor publishes. An example is an API that only writes to an outbox table: its
 * traffic passes where no adapter sees it.
 */
export const isOffBroker = (component: string, { ledger: { flow, topology } }: JudgingContext): boolean =>
  !flow.senders.has(component) &&
  ![...topology.queues].some((queue) => topology.consumersOf(queue).includes(component));

/** Nothing shows the traffic of a component with `adapter: none`, so it is taken to be busy while events are being sent. */
export const wasBusyUnobserved = (
  component: string,
  atMs: number,
  { scene, startMs, runTimeMs }: Manifest,
): boolean => (scene.unobserved?.includes(component) ?? false) && atMs < startMs + runTimeMs;

export function faultReports(
  manifest: Manifest,
  hits: ReadonlyMap<string, number>,
  context: JudgingContext,
): FaultReport[] {
  const { faults, deaths, startMs } = manifest;
  const metTraffic = (death: Death, report: KillReport): KillReport =>
    wasBusyUnobserved(death.components[0] ?? '', death.atMs, manifest)
      ? { ...report, afterTraffic: false }
      : report;
  const since = (timeMs: number): number => Math.max(0, Math.round(timeMs - startMs));
  return faults.map((record) => {
    const { id, kind, label, planned, reproducible, windows, refusals } = record;
    const report = {
      ...record.components,
      ...(record.dependency !== undefined && { dependency: record.dependency }),
      kind,
      fired: (hits.get(id) ?? 0) + record.fired,
      label,
      planned: planned === null ? null : planned * Math.max(1, windows.length),
      reproducible,
      windows: windows.map(({ fromMs, toMs }) => ({
        fromMs: since(fromMs),
        toMs: toMs === null ? null : since(toMs),
      })),
      details: record.firings.flatMap(({ detail }) => detail ?? []),
      refusals,
    };
    if (!deadly.has(kind)) return report;
    const gone = deathsBy(id, deaths).filter((death) => death.disconnected);
    const fired = gone.length;
    if (kind !== 'stop')
      return {
        ...report,
        fired,
        kills: gone.map((death) => metTraffic(death, killReport(death, hits.has(id), context))),
      };
    const stops = gone.map((death) => ({
      ...metTraffic(death, killReport(death, false, context)),
      tookMs: Math.round(death.stop?.tookMs ?? 0),
      wasForced: death.stop?.wasForced ?? false,
    }));
    return { ...report, fired, stops };
  });
}

function killReport(death: Death, wasAimed: boolean, context: JudgingContext): KillReport {
  const { incarnations } = context.ledger;
  const inFlight = death.incarnations.reduce((sum, id) => sum + (incarnations.get(id)?.inFlight ?? 0), 0);
  const wasBusyLater = (incarnation: Incarnation): boolean =>
    incarnation.corrected(incarnation.lastTrafficMs) > death.atMs - (death.stop?.tookMs ?? 0);
  const isItsOwn = ({ components }: Incarnation): boolean =>
    death.components.some((name) => components.has(name));
  const { flow } = context.ledger;
  const isUnseen = death.components.every((name) => isOffBroker(name, context));
  const hadTraffic =
    isUnseen || death.components.some((name) => flow.receivers.has(name) || flow.senders.has(name));
  // Whether traffic went on after the death usually shows in the component's own instances. If it does not use the
  // broker, or was never restarted, only the other components can show that.
  const witnesses = [...incarnations.values()].filter(
    (other) => death.recoveryMs === null || isUnseen || isItsOwn(other),
  );
  return {
    instance: death.instance,
    // To the proxy an acked event looks finished. But a kill that was aimed at an event did catch that one in flight.
    inFlight: Math.max(inFlight, Number(wasAimed)),
    recoveryMs: death.recoveryMs === null ? null : Math.round(death.recoveryMs),
    afterTraffic: !wasAimed && inFlight === 0 && !(hadTraffic && witnesses.some(wasBusyLater)),
  };
}
