export type Fields = Record<string, unknown>;

/**
 * An event as the rules see it. It lasts from `start` to `time`, both in milliseconds since 1970. For most, these
 * are equal.
 */
export interface DetectorEvent {
  /** The name of the input that it came from, or of the rule whose situation it is. */
  from: string;
  start: number;
  time: number;
  fields: Fields;
  id: string | undefined;
  /** The ids of the events that directly caused this one. */
  causes: readonly string[];
}

/** What a rule has found. This is the JSON that the detector prints and publishes. */
export interface DetectedSituation {
  situation: string;
  /**
   * A situation that lasts is reported at its `begin` and at its `end`. One that is known only once it is over is
   * `whole`.
   */
  phase: 'begin' | 'end' | 'whole';
  /** The id is the same for a situation's begin and end, and when it is sent again after a restart. */
  id: string;
  start: number;
  time: number;
  key: Fields;
  values: Fields;
  action?: string;
  /** Set if the input ended before the window closed, so that the values cover only part of it. */
  partial?: true;
  causes: { from: string; time: number; id: string | undefined; event: Fields }[];
}

/** A situation's fields, as the rules that read it and the expressions of an action see them. */
export const fieldsOfSituation = ({
  situation,
  phase,
  id,
  start,
  time,
  values,
  key,
}: DetectedSituation): Fields => ({
  situation,
  phase,
  id,
  start,
  time,
  ...values,
  ...key,
});

/** Thrown when a line can't be read as an event. The message says why, and never quotes the line. */
export class MalformedEvent extends Error {}

/**
 * A step that is smaller than any gap between event times. A timer at t fires before the events at t, and a timer
 * at `t + justAfterMs` fires after them.
 */
export const justAfterMs = 2 ** -10;

export const maxCauses = 10;
