import { Flag, type Observation } from '../../schemas/observation.js';
import { workloadComponent } from '../../schemas/routing.js';
import { LatencyMeter } from './latency.js';
import type { ComponentReport } from './report.js';

const maxExpressionErrors = 3;

/** The plain counts of a run, which need no judging. */
export class Activity {
  /** By fault id. */
  readonly hits = new Map<string, number>();
  readonly expressionErrors = new Set<string>();
  readonly autoAckers = new Set<string>();
  staleDeliveries = 0;
  readonly #components = new Map<string, { received: number; sent: number; meter: LatencyMeter }>();

  take({ kind, component, flags, fault, detail, ageUs }: Observation): void {
    if (fault !== '') this.hits.set(fault, (this.hits.get(fault) ?? 0) + 1);
    if (kind === 'received' && detail !== '' && this.expressionErrors.size < maxExpressionErrors) {
      this.expressionErrors.add(`${component}: ${detail}`);
    }
    if (kind === 'received' && flags & Flag.stale) this.staleDeliveries++;
    if (flags & Flag.autoAck) this.autoAckers.add(component);
    if (component === workloadComponent || flags & Flag.stale) return;

    let counts = this.#components.get(component);
    if (!counts)
      this.#components.set(component, (counts = { received: 0, sent: 0, meter: new LatencyMeter() }));
    if (kind === 'sent') counts.sent++;
    if (flags & Flag.withheld) return;
    if (kind === 'received') counts.received++;
    if (flags & Flag.closed) counts.meter.addUs(ageUs);
  }

  components(order: (a: string, b: string) => number): Record<string, ComponentReport> {
    const sorted = [...this.#components].sort(([a], [b]) => order(a, b));
    return Object.fromEntries(
      sorted.map(([name, { received, sent, meter }]) => [name, { received, sent, latency: meter.latency }]),
    );
  }
}
