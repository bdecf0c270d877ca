import type { Fields } from './event.js';
import { pop, push } from './heap.js';

export interface Group<State> {
  name: string;
  key: Fields;
  state: State;
  /** When it is next to be looked at. */
  dueMs: number;
}

type Timer = [dueMs: number, name: string];

/** All that a rule remembers, as plain data. */
export interface GroupsData<State> {
  byName: Map<string, Group<State>>;
  timers: Timer[];
}

const isEarlier = (a: Timer, b: Timer): boolean => a[0] < b[0] || (a[0] === b[0] && a[1] < b[1]);

export const noGroups = <State>(): GroupsData<State> => ({ byName: new Map(), timers: [] });

/** Only an earlier time counts, so whoever is woken must check what is really due. */
export function wake<State>({ timers }: GroupsData<State>, group: Group<State>, atMs: number): void {
  if (atMs >= group.dueMs) return;
  group.dueMs = atMs;
  push(timers, [atMs, group.name], isEarlier);
}

/** Takes the first timer. Undefined if its group has gone, or was woken earlier. */
export function nextWoken<State>({ timers, byName }: GroupsData<State>): Group<State> | undefined {
  const [atMs, name = ''] = pop(timers, isEarlier) ?? [];
  const group = byName.get(name);
  if (!group || group.dueMs !== atMs) return undefined;
  group.dueMs = Infinity;
  return group;
}
