import { ScratchList, type Sequence } from '../../base/files/scratch-list.js';
import type { WorkloadEvent } from './events.js';

/** Events in the order of sending. */
export type EventSequence = Sequence<WorkloadEvent>;

/** Events that can be changed before they are sent. */
export type EditableEvents = EventSequence & Pick<EventStore, 'forEach'>;

/**
 * Holds a workload's events in a scratch file. They are made in advance and not as they are sent, so that a bad one is
 * refused before anything starts, and a slow template can't lower the rate.
 */
export class EventStore extends ScratchList<WorkloadEvent> {
  constructor(events: Iterable<WorkloadEvent>) {
    super(events, ({ content }) => content.length);
  }
}
