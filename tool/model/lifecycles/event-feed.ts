import { EventEmitter } from 'node:events';
import { defaultMetamodel } from '../../../schemas/model/default.js';
import type { Observation } from '../../../schemas/observation.js';
import { messageId } from '../../../schemas/origin.js';
import { countingPartitionOf, type Partition, type Split } from '../../../schemas/partition.js';
import { type SnapshotChange, wireForm } from '../elements/snapshot.js';
import { editOf, type Stored } from '../elements/stored.js';
import { simpleEventOf } from './event-elements.js';

function isIn(share: Partition | Split, key: string): boolean {
  const partition = countingPartitionOf({ keys: [key] }, share.partitions);
  return 'partition' in share ? partition === share.partition : partition <= share.followed;
}

/**
 * Tells subscribers of every publish and delivery, as an added `SimpleEvent`. It looks like a snapshot to them, but keeps
 * no element. While it has no subscriber it makes none either.
 */
export class EventFeed extends EventEmitter<{ change: [SnapshotChange] }> {
  sequence = 0;

  constructor() {
    super();
    // Each subscription is a listener, and the system's model limits their number.
    this.setMaxListeners(0);
  }

  get hasSubscribers(): boolean {
    return this.listenerCount('change') > 0;
  }

  elements(): Stored[] {
    return [];
  }

  /** `share` says which keys to tell of: those of one partition for a part, or all followed ones for a whole batch. */
  take(rows: readonly Observation[], incarnation: string, share: Partition | Split): void {
    for (const { kind, keys, subject, timeMs, component, peer } of this.hasSubscribers ? rows : []) {
      if (kind !== 'sent' && kind !== 'received') continue;
      const step =
        kind === 'sent'
          ? ({ type: 'publish', from: component, to: undefined } as const)
          : ({ type: 'delivery', from: peer, to: component } as const);
      const events = keys
        .filter((key) => isIn(share, key))
        .map((key) => simpleEventOf({ ...step, key, id: messageId(incarnation, subject), timeMs }));
      for (const { type, id, payload } of events.flatMap((event) => defaultMetamodel.flatten([event]))) {
        const { element: after } = editOf(type, id, 0, payload);
        if (!after) continue;
        const change = {
          ...wireForm(after),
          op: 'add',
          cause: 'observation',
          sequence: ++this.sequence,
        } as const;
        this.emit('change', { before: undefined, after, change });
      }
    }
  }
}
