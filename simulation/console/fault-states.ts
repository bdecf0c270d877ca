import { nowMs } from '../../base/clock.js';
import { entryOf } from '../../base/sets.js';
import { faultOf, Flag, type Observation } from '../../schemas/observation.js';
import { deadly, deathsBy } from '../analysis/measures/faults.js';
import type { FaultRecord } from '../recording/manifest.js';
import type { FaultView } from '../render/views.js';
import type { ScheduledEntry } from '../run/injection/injector.js';
import type { ActiveRun } from '../run/run-observer.js';
import { faultsIn, flatten } from '../scenario/faults-section.js';

/** The hits of one fault: in all, and in its latest start that has had any. */
interface Hits {
  total: number;
  latest: { start: number; count: number; atMs: number };
}

const faultsShown = 30;

export const labelOf = ({ kind, label }: FaultRecord): string => `${kind} ${label}`.trim();

/**
 * Tells how often each fault of a running system has fired, and whether it is in force. A fault with a `count` stays
 * with the adapters until it is healed, but once it has had its hits it does nothing, and is shown as used up.
 */
export class FaultStates {
  readonly #activeRun: Pick<ActiveRun, 'testbed' | 'injector'>;
  readonly #hits = new Map<string, Hits>();
  readonly #usedUpAtMs = new Map<FaultRecord['windows'][number], number>();

  constructor(activeRun: Pick<ActiveRun, 'testbed' | 'injector'>) {
    this.#activeRun = activeRun;
  }

  /** The latest entries, and all that are not over, newest first. */
  get views(): FaultView[] {
    const { scheduled } = this.#activeRun.injector;
    return [...scheduled.entries()]
      .filter(([id, { isOver }]) => !isOver || id >= scheduled.length - faultsShown)
      .map(([id, each]): FaultView => {
        const { entry, records } = each;
        const labels = records.map(labelOf).join(', ');
        return {
          id,
          label: 'fault' in entry ? labels : `${entry.key}: ${labels}`,
          state: this.stateOf(each),
          fired: records.reduce((sum, record) => sum + this.firedBy(record), 0),
          problems: records.flatMap(({ refusals, misses }) => [...refusals, ...misses]),
        };
      })
      .reverse();
  }

  take({ fault, flags }: Observation): void {
    if (fault === '' || flags & Flag.aftereffect || !fault.endsWith(this.#activeRun.testbed.system.idSuffix))
      return;
    const id = faultOf(fault);
    const start = Number(/^\.(\d+)/.exec(fault.slice(id.length))?.[1] ?? 1);
    const hits = this.#hits.get(id) ?? { total: 0, latest: { start, count: 0, atMs: 0 } };
    this.#hits.set(id, hits);
    hits.total++;
    if (start < hits.latest.start) return;
    hits.latest = { start, count: start === hits.latest.start ? hits.latest.count + 1 : 1, atMs: nowMs() };
  }

  firedBy({ id, kind, fired }: FaultRecord): number {
    if (deadly.has(kind)) return deathsBy(id, this.#activeRun.testbed.system.fleet.deaths).length;
    return fired + (this.#hits.get(id)?.total ?? 0);
  }

  /** When the fault's latest start ended or was used up. Null while it is in force, and undefined before it starts. */
  endOf(record: FaultRecord): number | null | undefined {
    const { id, kind, windows, planned } = record;
    const window = windows.at(-1);
    if (window?.toMs !== null) return window?.toMs;
    if (planned === 0) return window.fromMs;
    // No adapter reports the firings of a fault that the run carries out itself, such as `traffic`.
    if (planned !== null && record.fired >= planned * windows.length)
      return entryOf(this.#usedUpAtMs, window, nowMs);
    const latest = this.#hits.get(id)?.latest;
    // A kill that is aimed at a step strikes once.
    if (latest?.start !== windows.length || latest.count < (kind === 'kill' ? 1 : (planned ?? Infinity)))
      return null;
    const endMs = latest.atMs + this.#holdsMsOf(record);
    return endMs <= nowMs() ? endMs : null;
  }

  stateOf({ entry, records, isOver }: ScheduledEntry): FaultView['state'] {
    if (isOver) return 'over';
    if (records.some((record) => this.endOf(record) === null)) return 'active';
    const isMoreToCome =
      records.some(({ windows }) => windows.length === 0) ||
      flatten([entry]).some((each) => each.entry.everyMs !== undefined);
    return isMoreToCome || records.every(({ windows }) => windows.at(-1)?.toMs !== null)
      ? 'waiting'
      : 'used up';
  }

  /** For how long the fault may hold a message up after it has hit it. */
  #holdsMsOf(record: FaultRecord): number {
    const own = this.#activeRun.injector.scheduled.find(({ records }) => records.includes(record));
    return (own && faultsIn([own.entry])[own.records.indexOf(record)]?.holdsMs) ?? 0;
  }
}
