import type { Fields } from './event.js';
import { pop, push } from './heap.js';

/** The state that a rule keeps for one value of its `by` key, such as one host. */
export interface Group<State> {
  name: string;
  key: Fields;
  state: State;
  /** When the group's timer fires next, or Infinity if it has none. */
  dueMs: number;
}

type Timer = [dueMs: number, name: string];

/** A rule's groups and the heap of their timers. It is plain data, because checkpoints store it. */
export interface GroupsData<State> {
  byName: Map<string, Group<State>>;
  timers: Timer[];
}

const isEarlier = (a: Timer, b: Timer): boolean => a[0] < b[0] || (a[0] === b[0] && a[1] < b[1]);

export const noGroups = <State>(): GroupsData<State> => ({ byName: new Map(), timers: [] });

/**
 * Sets the group's timer, unless it is set to an earlier time already. A group has only one timer, so an operator
 * that is woken must check what is really due, and set the timer again for the rest.
 */
export function wake<State>({ timers }: GroupsData<State>, group: Group<State>, atMs: number): void {
  if (atMs >= group.dueMs) return;
  group.dueMs = atMs;
  push(timers, [atMs, group.name], isEarlier);
}

/**
 * Removes the earliest timer, and returns its group. Returns undefined if the group is gone, or its timer was
 * changed since.
 */
export function nextWoken<State>({ timers, byName }: GroupsData<State>): Group<State> | undefined {
  const [atMs, name = ''] = pop(timers, isEarlier) ?? [];
  const group = byName.get(name);
  if (!group || group.dueMs !== atMs) return undefined;
  group.dueMs = Infinity;
  return group;
}
