import { faultKind, faultOf, Flag, type Observation } from '../../../schemas/observation.js';
import { trafficComponent, workloadComponent } from '../../../schemas/routing.js';
import { addTo } from '../../../base/sets.js';
import { LatencyMeter } from './latency.js';
import type { ComponentReport } from '../../recording/report.js';

const maxExpressionErrors = 3;

/** Counts what can be read straight from the observations, without judging any lifecycle. */
export class Activity {
  /** For each fault id, how often an adapter fired it. */
  readonly hits = new Map<string, number>();
  readonly expressionErrors = new Set<string>();
  readonly autoAckers = new Set<string>();
  /** Components whose connection or AMQP channel one of our faults broke. */
  readonly cutOff = new Set<string>();
  /** Components whose calls or connections to a dependency a fault hit, other than by killing them. */
  readonly hitAtDependency = new Set<string>();
  /** Components that published an event without publisher confirms. */
  readonly unconfirmedSenders = new Set<string>();
  /** For each fault id, the components that it hit. */
  readonly componentsHit = new Map<string, Set<string>>();
  /** For each fault on connections, where and when it first took effect. */
  readonly firstConnectionHits = new Map<string, { component: string; timeMs: number }>();
  /** For each component, when it last did anything with an event. */
  readonly lastTrafficMs = new Map<string, number>();
  /** How many deliveries were of messages that an earlier run had left in a queue. */
  staleDeliveries = 0;
  /** Whether any message came from a `traffic` fault. */
  hadExtraTraffic = false;
  readonly #components = new Map<
    string,
    { received: number; sent: number; untracked: number; meter: LatencyMeter }
  >();

  take(row: Observation): void {
    const { kind, component, flags, detail, ageUs, keys, timeMs } = row;
    const fault = row.fault && faultOf(row.fault);
    if (fault !== '' && !(flags & Flag.aftereffect)) this.hits.set(fault, (this.hits.get(fault) ?? 0) + 1);
    // A fault on a whole connection fires even if nothing is flowing. Its time is kept, to see whether traffic
    // followed.
    const isOnConnection = (kind === 'faulted' || kind === 'severed') && !(flags & Flag.atStep);
    if (isOnConnection && fault !== '' && !this.firstConnectionHits.has(fault))
      this.firstConnectionHits.set(fault, { component, timeMs });
    if (keys.length > 0)
      this.lastTrafficMs.set(component, Math.max(timeMs, this.lastTrafficMs.get(component) ?? 0));
    if ((kind === 'callHit' || kind === 'faulted') && row.peer !== '' && faultKind(fault) !== 'kill')
      this.hitAtDependency.add(component);
    if (kind === 'severed' && fault !== '') this.cutOff.add(component);
    if (kind === 'sent' && keys.length > 0 && !(flags & Flag.confirming))
      this.unconfirmedSenders.add(component);
    if (fault !== '') addTo(this.componentsHit, fault, component);
    if (kind === 'received' && detail !== '' && this.expressionErrors.size < maxExpressionErrors) {
      this.expressionErrors.add(`${component}: ${detail}`);
    }
    if (kind === 'received' && flags & Flag.stale) this.staleDeliveries++;
    this.hadExtraTraffic ||= row.peer === trafficComponent;
    if (kind === 'received' && keys.length > 0 && flags & Flag.autoAck) this.autoAckers.add(component);
    if (component === workloadComponent || flags & Flag.stale) return;

    let counts = this.#components.get(component);
    if (!counts)
      this.#components.set(
        component,
        (counts = { received: 0, sent: 0, untracked: 0, meter: new LatencyMeter() }),
      );
    if ((kind === 'sent' || kind === 'received') && keys.length === 0) counts.untracked++;
    if (keys.length === 0) return;
    if (kind === 'sent') counts.sent++;
    if (flags & Flag.withheld) return;
    if (kind === 'received') counts.received++;
    if (flags & Flag.closed) counts.meter.addUs(ageUs);
  }

  components(order: (a: string, b: string) => number, runTimeMs: number): Record<string, ComponentReport> {
    const sorted = [...this.#components].sort(([a], [b]) => order(a, b));
    return Object.fromEntries(
      sorted.map(([name, { meter, ...counts }]) => [
        name,
        { ...counts, latency: meter.latency, load: Math.round(meter.sumUs / Math.max(1, runTimeMs)) / 1000 },
      ]),
    );
  }
}
