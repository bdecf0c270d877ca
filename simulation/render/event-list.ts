import { isLost } from '../../ledger/outcome.js';
import type { LifecycleLine } from '../recording/lifecycles-file.js';
import type { Report } from '../recording/report.js';
import { type EventList, type EventState, eventStates, type EventView } from './views.js';

const maxOfEachState = 100_000;

export function eventViewOf(line: LifecycleLine): EventView {
  const is: Record<EventState, boolean> = {
    lost: isLost(line),
    doubled: line.doubled === true,
    unknown: line.class === 'unknown',
    duplicated: line.class === 'succeeded' && line.duplicated,
  };
  const states = eventStates.filter((state) => is[state]);
  if (!('loss' in line)) return { key: line.key, states };
  const { from, to, cause } = line.loss;
  return { key: line.key, states, from, to, cause };
}

/** Collects the events of a run that did not plainly succeed. Each state has a bound, so that none can crowd out another. */
export class EventCollector {
  readonly #events: EventView[] = [];
  readonly #counts = { lost: 0, doubled: 0, unknown: 0, duplicated: 0 };

  /** Returns whether the event was listed. */
  take(line: LifecycleLine): boolean {
    const event = eventViewOf(line);
    if (!event.states.some((state) => this.#counts[state] < maxOfEachState)) return false;
    for (const state of event.states) this.#counts[state]++;
    this.#events.push(event);
    return true;
  }

  /** The list has the lost events first. What it lacks is measured against the report's own counts. */
  listFor({ lifecycles, effects }: Report): EventList {
    const totals = { ...lifecycles, doubled: effects?.doubled ?? 0 };
    return {
      events: eventStates.flatMap((state) => this.#events.filter(({ states }) => states[0] === state)),
      leftOut: Object.fromEntries(eventStates.map((state) => [state, totals[state] - this.#counts[state]])),
    };
  }
}
