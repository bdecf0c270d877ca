import type { Event, Fields } from '../event.js';
import type { Group } from '../groups.js';

export interface Detection {
  start: number;
  time: number;
  values: Fields;
  causes: readonly Event[];
  partial?: true;
}

/** What an operator may do with one of its groups. */
export interface OperatorContext<State> {
  wake(group: Group<State>, atMs: number): void;
  forget(group: Group<State>): void;
  /** Each of these two does nothing if the situation of that group has already begun, or has not. */
  begin(group: Group<State>, detection: Detection): void;
  end(group: Group<State>, time: number, values?: Fields, causes?: readonly Event[]): void;
  whole(group: Group<State>, detection: Detection): void;
  /** Counts what the rule keeps in memory. False, and reported, if there is no room for more. */
  hold(group: Group<State>, count: number): boolean;
  overflowed(bound: string): void;
  /** Whether `event` follows from the event with that id. */
  descends(event: Event, id: string): boolean;
}

/** One kind of rule. It keeps nothing but the plain `State` of each key, so a checkpoint can hold it. */
export interface Operator<State = unknown> {
  start(time: number): State;
  /** Whether an event is reason to have a group at all. */
  opens?(event: Event): boolean;
  /** `time` is the event's, or the clock's where that is later. */
  take(group: Group<State>, event: Event, time: number, context: OperatorContext<State>): void;
  woken?(group: Group<State>, time: number, context: OperatorContext<State>): void;
  /** The input has ended. */
  finish?(group: Group<State>, context: OperatorContext<State>): void;
  /** With no `by`, its one group is there from the first moment. */
  isEager?: boolean;
}

export const defineOperator = <State>(operator: Operator<State>): Operator => operator as Operator;
