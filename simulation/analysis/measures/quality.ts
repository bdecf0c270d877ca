import type { Judgement } from '../../../ledger/judge/judge.js';
import type { Tally } from '../../../ledger/outcome.js';
import { type Delivery, endOf, has, startOf } from '../../../ledger/fold/steps.js';
import type { Trail } from '../../../ledger/fold/trail.js';
import { NumberList } from '../../../base/number-list.js';
import { byText } from '../../../base/sets.js';
import { LatencyMeter } from './latency.js';
import type { HopReport, Quality } from '../../recording/report.js';

const maxHops = 500;

interface Spans {
  starts: NumberList;
  ends: NumberList;
}

/**
 * Gives the time during which a component was working on a delivery, or undefined if its end is not known. The proxy
 * sees only the ack, so a publish that follows an early ack extends the span.
 */
export function spanOf(delivery: Delivery, trail: Trail): [fromMs: number, toMs: number] | undefined {
  if (has(delivery, 'withheld')) return undefined;
  const sentMs = trail.publishesOf(delivery).map(startOf);
  const isEndUnseen = has(delivery, 'wire') && has(delivery, 'autoAck');
  if (sentMs.length === 0 && (isEndUnseen || !(delivery.settled ?? delivery.handler))) return undefined;
  return [startOf(delivery), sentMs.reduce((a, b) => Math.max(a, b), endOf(delivery))];
}

/**
 * Gives the time during which at least one span was open. Starts and ends can be sorted separately, because it makes no
 * difference to that time which end belongs to which start.
 */
function coveredMs(spans: Spans): number {
  const [starts, ends] = [spans.starts.values.sort(), spans.ends.values.sort()];
  return ends.reduce((sum, end, index) => sum + end - Math.max(starts[index] ?? 0, ends[index - 1] ?? 0), 0);
}

const rounded = (value: number): number => Math.round(value * 1000) / 1000;

/** Splits each hop's latency into publication, queueing and handling, and finds how busy each component was. */
export class QualityMeter {
  readonly #hops = new Map<
    string,
    Pick<HopReport, 'from' | 'to'> & Record<'publication' | 'queueing' | 'handling', LatencyMeter>
  >();
  /** For each component and each of its instances, when it started and ended work on each delivery. */
  readonly #spans = new Map<string, Map<string, Spans>>();

  take({ trail }: Judgement): void {
    for (const delivery of trail.deliveries) {
      const span = spanOf(delivery, trail);
      if (span) this.#noteBusy(delivery, span);
      const hop = delivery.from === '' || has(delivery, 'withheld') ? undefined : this.#hopOf(delivery);
      if (span) hop?.handling.addUs((span[1] - span[0]) * 1000);
      const [publish] = trail.causesOf(delivery);
      if (publish?.type !== 'publish' || has(delivery, 'redelivered') || has(delivery, 'deadLettered'))
        continue;
      const transitMs = Math.max(0, startOf(delivery) - startOf(publish));
      // The broker may hand a message on before it has confirmed it.
      const publicationMs = publish.confirmed ? Math.min(transitMs, publish.endMs - publish.startMs) : 0;
      if (publish.confirmed) hop?.publication.addUs(publicationMs * 1000);
      hop?.queueing.addUs((transitMs - publicationMs) * 1000);
    }
  }

  report({ emitted, succeeded }: Tally, runTimeMs: number, order: (a: string, b: string) => number): Quality {
    const share = (instances: Map<string, Spans>): number =>
      Math.min(
        1,
        [...instances.values()].reduce((sum, spans) => sum + coveredMs(spans), 0) /
          instances.size /
          Math.max(1, runTimeMs),
      );
    return {
      reliability: emitted === 0 ? null : succeeded / emitted,
      throughput: rounded((succeeded * 1000) / Math.max(1, runTimeMs)),
      utilization: Object.fromEntries(
        [...this.#spans]
          .sort(([a], [b]) => order(a, b))
          .map(([name, instances]) => [name, rounded(share(instances))]),
      ),
      hops: [...this.#hops.values()]
        .sort((a, b) => order(a.to, b.to) || byText(a.from, b.from))
        .map(({ from, to, publication, queueing, handling }) => ({
          from,
          to,
          publication: publication.latency,
          queueing: queueing.latency,
          handling: handling.latency,
        })),
    };
  }

  #hopOf({ from, component: to }: Delivery) {
    const name = `${from}\0${to}`;
    if (!this.#hops.has(name) && this.#hops.size < maxHops)
      this.#hops.set(name, {
        from,
        to,
        publication: new LatencyMeter(),
        queueing: new LatencyMeter(),
        handling: new LatencyMeter(),
      });
    return this.#hops.get(name);
  }

  #noteBusy({ component, incarnation: { instance } }: Delivery, [fromMs, toMs]: [number, number]): void {
    const instances = this.#spans.get(component) ?? new Map<string, Spans>();
    const spans = instances.get(instance) ?? { starts: new NumberList(), ends: new NumberList() };
    spans.starts.push(fromMs);
    spans.ends.push(toMs);
    this.#spans.set(component, instances.set(instance, spans));
  }
}
