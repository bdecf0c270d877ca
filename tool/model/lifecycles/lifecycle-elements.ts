import type { Containers } from '../../../base/sets.js';
import type { CountsView, TracedLifecycle } from '../../../ledger/trace/lifecycle-view.js';
import { toolsId } from '../../../schemas/model/default.js';
import { newProperty } from '../../../schemas/model/generated/model.js';
import type { Snapshot } from '../elements/snapshot.js';
import type { News } from './announcer.js';
import { elementsOf, idsOf } from './event-elements.js';
import type { LiveLedger } from './live-ledger.js';

const countsEveryMs = 1000;

/** Keeps the announced lifecycles of all partitions, and their counts, as elements of the snapshot. */
export class LifecycleElements {
  readonly #snapshot: Snapshot;
  readonly #ledger: LiveLedger;
  readonly #sampleOneIn: number;
  readonly #lossesByPartition = new Map<number, CountsView['losses']>();
  #countedAtMs = -Infinity;

  constructor(snapshot: Snapshot, ledger: LiveLedger, sampleOneIn: number) {
    this.#snapshot = snapshot;
    this.#ledger = ledger;
    this.#sampleOneIn = sampleOneIn;
  }

  get containers(): Containers {
    return { lossesByPartition: this.#lossesByPartition };
  }

  take(partition: number, { lifecycles, losses }: News): void {
    this.#lossesByPartition.set(partition, JSON.parse(losses) as CountsView['losses']);
    for (const { key, traced, startMs } of lifecycles) {
      const elements =
        traced === null
          ? []
          : elementsOf(JSON.parse(traced) as TracedLifecycle, startMs, this.#ledger.rules.key);
      this.#replace(key, elements);
    }
  }

  /** Brings the element with the counts up to date, at most once a second. */
  count(nowMs: number): void {
    if (nowMs - this.#countedAtMs < countsEveryMs) return;
    this.#countedAtMs = nowMs;
    const { emitted, succeeded, open, lost, unknown } = this.#ledger.totals;
    if (emitted + open === 0) return;
    const losses = new Map<string, CountsView['losses'][number]>();
    for (const { count, ...hop } of [...this.#lossesByPartition.values()].flat())
      losses.set(JSON.stringify(hop), {
        ...hop,
        count: count + (losses.get(JSON.stringify(hop))?.count ?? 0),
      });
    const areEndsGuessed = this.#ledger.rules.endsAt.length === 0;
    const value: CountsView = {
      succeeded,
      open,
      lost,
      unknown,
      areEndsGuessed,
      sampleOneIn: this.#sampleOneIn,
      losses: [...losses.values()],
    };
    this.#snapshot.derive(
      [newProperty({ id: toolsId('property', 'counts'), name: 'counts', value })],
      'observation',
    );
  }

  #replace(key: string, elements: ReturnType<typeof elementsOf>): void {
    const steps =
      this.#snapshot.get(toolsId('correlation', key))?.links.flatMap(([, targets]) => targets) ?? [];
    const stay = new Set(elements.map(({ id }) => id));
    const gone = [...idsOf(key), ...steps].filter((id) => !stay.has(id));
    this.#snapshot.derive(elements, 'observation', gone);
  }
}
