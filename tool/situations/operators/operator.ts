import type { DetectorEvent, Fields } from '../event.js';
import type { Group } from '../groups.js';

/** What an operator has found. The running rule adds the rule's name, the key and an id to make it a situation. */
export interface Detection {
  start: number;
  time: number;
  values: Fields;
  causes: readonly DetectorEvent[];
  partial?: true;
}

/** What an operator may do with one of its groups. */
export interface OperatorContext<State> {
  /** Asks for a call of `woken` at that time, unless an earlier one is due already. */
  wake(group: Group<State>, atMs: number): void;
  /** Drops the group and its state. */
  forget(group: Group<State>): void;
  /** Begins a situation for the group, unless one is active already. */
  begin(group: Group<State>, detection: Detection): void;
  /** Ends the group's active situation, if it has one. */
  end(group: Group<State>, time: number, values?: Fields, causes?: readonly DetectorEvent[]): void;
  /**
   * Reports a situation that is already over. If the rule has `lasts`, the situation stays active for that long
   * instead.
   */
  whole(group: Group<State>, detection: Detection): void;
  /**
   * Counts `count` more things that the group keeps in memory, or fewer if it is negative. If that would exceed the
   * rule's limit, it reports the overflow and returns false.
   */
  hold(group: Group<State>, count: number): boolean;
  overflowed(bound: string): void;
  /** Whether the event with this id caused `event`, directly or through other events. */
  descends(event: DetectorEvent, id: string): boolean;
}

/**
 * The logic of one kind of rule, such as a tumbling window. An operator keeps nothing itself: all that it remembers
 * is in the `State` of each group, which must be plain data so that a checkpoint can store it.
 */
export interface RuleOperator<State = unknown> {
  /** The state of a new group. */
  start(time: number): State;
  /** Whether this event should create a group if its key has none. By default, every event does. */
  opens?(event: DetectorEvent): boolean;
  /** Processes an event. `time` is the event's own time, or the engine's clock if that is later. */
  take(group: Group<State>, event: DetectorEvent, time: number, context: OperatorContext<State>): void;
  /** Called when the group's timer fires. */
  woken?(group: Group<State>, time: number, context: OperatorContext<State>): void;
  /** Called for each group when the input has ended. */
  finish?(group: Group<State>, context: OperatorContext<State>): void;
  /** True if a rule with no `by` needs its single group before any event has come, as it does to detect silence. */
  isEager?: boolean;
}

/** Checks an operator against its own type of state, and then hides that type from the engine. */
export const defineOperator = <State>(operator: RuleOperator<State>): RuleOperator =>
  operator as RuleOperator;
