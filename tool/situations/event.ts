export type Fields = Record<string, unknown>;

/** It lasts from `start` to `time`, in milliseconds since 1970. */
export interface Event {
  /** An input, or a rule. */
  from: string;
  start: number;
  time: number;
  fields: Fields;
  id: string | undefined;
  /** The ids of its direct causes. */
  causes: readonly string[];
}

export interface Situation {
  situation: string;
  /** `whole` is one that is known only when it is over. */
  phase: 'begin' | 'end' | 'whole';
  /** The same for its begin and its end, and for a repeat. */
  id: string;
  start: number;
  time: number;
  key: Fields;
  values: Fields;
  action?: string;
  /** The input ended within its window. */
  partial?: true;
  causes: { from: string; time: number; id: string | undefined; event: Fields }[];
}

/** An input that can't be read as an event. */
export class MalformedEvent extends Error {}

/** A timer at `t + instant` fires after the events at t, and one at t before them. */
export const justAfterMs = 2 ** -10;

export const maxCauses = 10;
