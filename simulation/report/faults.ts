import type { Incarnation } from '../../ledger/incarnation.js';
import type { Survey } from '../../ledger/survey.js';
import type { Death, Manifest } from '../run/manifest.js';
import type { FaultReport, KillReport } from './report.js';

export function faultReports(
  { faults, deaths }: Manifest,
  hits: ReadonlyMap<string, number>,
  survey: Survey,
): FaultReport[] {
  return faults.map(({ id, kind, label, components, planned, reproducible }) => {
    const common = { ...components, label, planned, reproducible };
    if (kind !== 'kill') return { kind, fired: hits.get(id) ?? 0, ...common };
    const kills = deaths
      .filter((death) => death.fault === id && death.disconnected)
      .map((death) => killReport(death, hits.has(id), survey));
    return { kind, fired: kills.length, ...common, kills };
  });
}

function killReport(death: Death, wasAimed: boolean, survey: Survey): KillReport {
  const { incarnations } = survey.ledger;
  const inFlight = death.incarnations.reduce((sum, id) => sum + (incarnations.get(id)?.inFlight ?? 0), 0);
  const wasBusyLater = (incarnation: Incarnation): boolean =>
    incarnation.corrected(incarnation.lastTrafficMs) > death.atMs;
  const isItsOwn = ({ components }: Incarnation): boolean =>
    death.components.some((name) => components.has(name));
  // With no successor, traffic for it shows only in what the others go on sending.
  const witnesses = [...incarnations.values()].filter(
    (other) => death.recoveryMs === null || isItsOwn(other),
  );
  const hadTraffic = death.components.some(
    (name) => survey.ledger.flow.receivers.has(name) || survey.ledger.flow.senders.has(name),
  );
  return {
    instance: death.instance,
    // Behind the proxy an acked event looks finished, but the one that a kill was aimed at was in hand.
    inFlight: Math.max(inFlight, Number(wasAimed)),
    recoveryMs: death.recoveryMs === null ? null : Math.round(death.recoveryMs),
    afterTraffic: !wasAimed && inFlight === 0 && !(hadTraffic && witnesses.some(wasBusyLater)),
  };
}
