import { type Call, callIn } from '../../schemas/call.js';
import type { Observation } from '../../schemas/observation.js';
import type { Incarnation } from './incarnation.js';

/** A call with the keys that were found in one column. `row` is the same for all columns of one row. */
export interface CallRecord extends Call {
  incarnation: Incarnation;
  /** The number of its observation, which orders it among the acks and publishes that the same adapter saw. */
  number: number;
  row: number;
}

/** A fault's hit at a step of a call. */
export interface CallHit {
  incarnation: Incarnation;
  number: number;
  component: string;
  dependency: string;
  fault: string;
  /** Such as `after commit`. */
  point: string;
  timeMs: number;
}

/** Something that the proxy has to say about an instance's connections to a dependency. */
export interface DependencyProblem {
  kind: 'unreadable' | 'unreachable';
  component: string;
  dependency: string;
  reason: string;
}

export const problemInWords = ({ kind, component, dependency, reason }: DependencyProblem): string =>
  kind === 'unreadable'
    ? `The proxy could not read what ${component} sent to ${dependency}, because ${reason.replace(/\.$/, '')}.`
    : `The proxy closed a connection of ${component} to ${dependency}: ${reason.replace(/\.$/, '')}.`;

const maxKeyless = 100_000;
const maxProblems = 1000;

function append<Item>(lists: Map<string, Item[]>, key: string, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

/** The calls that components made to their dependencies, sorted by event. Only a run's proxy observes any. */
export class Calls {
  /** The writes to a target that the scenario reads, in which no key was found. */
  readonly keyless: CallRecord[] = [];
  readonly problems: DependencyProblem[] = [];
  readonly #byKey = new Map<string, CallRecord[]>();
  readonly #hits = new Map<string, CallHit[]>();

  /** Whether there were more writes without a key than `keyless` holds. */
  get hasTooManyKeyless(): boolean {
    return this.keyless.length >= maxKeyless;
  }

  /** Every call in which a key was found. */
  get keyed(): CallRecord[] {
    return [...new Set([...this.#byKey.values()].flat())];
  }

  /** The calls in which this key was found, in any column. `KeyColumns` tells which of them are about the event. */
  of(key: string): readonly CallRecord[] {
    return this.#byKey.get(key) ?? [];
  }

  hitsOn(key: string): readonly CallHit[] {
    return this.#hits.get(key) ?? [];
  }

  take(row: Observation, number: number, incarnation: Incarnation): void {
    const { kind, component, peer: dependency, detail, keys, fault, timeMs } = row;
    if (kind === 'called') {
      const call = { ...callIn(row), incarnation, number, row: row.subject };
      for (const key of keys) append(this.#byKey, key, call);
      if (keys.length === 0 && !this.hasTooManyKeyless) this.keyless.push(call);
    } else if (kind === 'callHit') {
      for (const key of keys)
        append(this.#hits, key, { incarnation, number, component, dependency, fault, point: detail, timeMs });
    } else if ((kind === 'unreadable' || kind === 'unreachable') && this.problems.length < maxProblems)
      this.problems.push({ kind, component, dependency, reason: detail });
  }

  forget(key: string): void {
    this.#byKey.delete(key);
    this.#hits.delete(key);
  }
}
