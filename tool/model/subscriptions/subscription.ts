import type { EventEmitter } from 'node:events';
import { nowMs } from '../../../base/clock.js';
import type { ElementChange, Operation, Part, Subscribe } from '../../../schemas/generated.js';
import type { Selection } from './selection.js';
import { type SnapshotChange, wireForm } from '../elements/snapshot.js';
import type { Stored } from '../elements/stored.js';

export interface SubscriptionItem {
  change: ElementChange;
  element: Stored;
}

/** As much of a subscription as is sent in one message. */
export interface Portion {
  part: Part;
  entries: SubscriptionItem[];
  reason: string;
}

/** A system's snapshot, or its feed of events. */
interface ChangeSource extends Pick<EventEmitter<{ change: [SnapshotChange] }>, 'on' | 'off'> {
  readonly sequence: number;
  elements(): Iterable<Stored>;
}

export const longestSubscriptionMs = 86_400_000;
const maxBacklog = { entries: 200_000, bytes: 256 * 2 ** 20 };
const maxPortion = { entries: 500, bytes: 2 ** 20, looks: 20_000 };

/** Gives a subscriber the elements as of one instant, and then each change since, as fast as it takes them. */
export class ChangeSubscription {
  readonly #snapshot: ChangeSource;
  readonly #selects: Selection;
  readonly #operations: readonly Operation[];
  /**
   * The elements at the start. An update replaces an element, so these stay as they were. Undefined once all are sent.
   */
  #initial: Iterator<Stored> | undefined;
  readonly #start: Pick<ElementChange, 'sequence' | 'timeMs'>;
  readonly #onEnd: () => void;
  #backlog: SubscriptionItem[] = [];
  #backlogBytes = 0;
  #reason: string | undefined;
  #expiry: NodeJS.Timeout | undefined;
  #wake: (() => void) | undefined;

  constructor(
    snapshot: ChangeSource,
    selects: Selection,
    { operations, expiresInMs }: Pick<Subscribe, 'operations' | 'expiresInMs'>,
    onEnd: () => void,
  ) {
    this.#onEnd = onEnd;
    this.#snapshot = snapshot;
    this.#selects = selects;
    this.#operations = operations;
    this.#initial = [...snapshot.elements()].values();
    this.#start = { sequence: snapshot.sequence, timeMs: nowMs() };
    snapshot.on('change', this.#take);
    this.renew(expiresInMs);
  }

  renew(expiresInMs: number): void {
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(
      () => this.end('it has expired'),
      Math.min(expiresInMs, longestSubscriptionMs),
    ).unref();
  }

  /** Takes no more changes. Those in the backlog are still handed out. */
  end(reason: string): void {
    if (this.#reason !== undefined) return;
    this.#reason = reason;
    this.#onEnd();
    clearTimeout(this.#expiry);
    this.#snapshot.off('change', this.#take);
    this.#wake?.();
  }

  /** The first portion is always a part of the snapshot, even an empty one, and the last is always the end. */
  async *portions(): AsyncGenerator<Portion> {
    try {
      while (this.#initial && this.#reason === undefined)
        yield { part: 'snapshot', entries: this.#nextOfSnapshot(this.#initial), reason: '' };
      if (!this.#initial) yield { part: 'synced', entries: [], reason: '' };
      while (!this.#initial && (this.#reason === undefined || this.#backlog.length > 0)) {
        if (this.#backlog.length > 0) yield { part: 'changes', entries: this.#nextChanges(), reason: '' };
        else await new Promise<void>((resolve) => (this.#wake = resolve));
      }
      yield { part: 'end', entries: [], reason: this.#reason ?? '' };
    } finally {
      this.end('');
    }
  }

  #nextOfSnapshot(elements: Iterator<Stored>): SubscriptionItem[] {
    const entries: SubscriptionItem[] = [];
    for (
      let bytes = 0, looks = 0;
      entries.length < maxPortion.entries && bytes < maxPortion.bytes && looks < maxPortion.looks;
      looks++
    ) {
      const next = elements.next();
      if (next.done) {
        this.#initial = undefined;
        break;
      }
      if (!this.#selects(next.value)) continue;
      bytes += next.value.payload.length;
      entries.push({
        element: next.value,
        change: { ...wireForm(next.value), op: 'add', cause: 'mutation', ...this.#start },
      });
    }
    return entries;
  }

  #nextChanges(): SubscriptionItem[] {
    let [count, bytes] = [0, 0];
    while (count < Math.min(maxPortion.entries, this.#backlog.length) && bytes < maxPortion.bytes)
      bytes += this.#backlog[count++]?.element.payload.length ?? 0;
    this.#backlogBytes -= bytes;
    return this.#backlog.splice(0, count);
  }

  /** An element that comes to fit the filter is added, and one that no longer fits is removed. */
  readonly #take = ({ before, after, change }: SnapshotChange): void => {
    const [was, is] = [before, after].map((each) => each !== undefined && this.#selects(each));
    const op = is ? (was ? 'update' : 'add') : 'remove';
    const element = after ?? before;
    if (!element || !(was || is) || (this.#operations.length > 0 && !this.#operations.includes(op))) return;
    if (this.#backlog.length >= maxBacklog.entries || this.#backlogBytes > maxBacklog.bytes)
      return this.end('the subscriber is too far behind');
    this.#backlog.push({ element, change: { ...change, op, timeMs: nowMs() } });
    this.#backlogBytes += element.payload.length;
    this.#wake?.();
  };
}
