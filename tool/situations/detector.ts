import { counted } from '../../base/text.js';
import { Engine, type EngineState, newEngineState } from './engine.js';
import { type Event, justAfterMs, MalformedEvent, type Situation } from './event.js';
import { pop, push } from './heap.js';
import { Input } from './input.js';
import type { RuleSet } from './rule-set.js';

type Waiting = [event: Event, text: string];

/** Plain data, for a checkpoint and a reload. */
export interface DetectorState {
  engine: EngineState;
  /** For guaranteed detection, a heap of the events that the watermark has yet to pass. */
  waiting: Waiting[];
  watermarkMs: number;
  /** By input: its latest event time, and when we last heard it. */
  inputs: Map<string, { latestMs: number; heardAtMs: number }>;
}

export interface DetectorListener {
  situation(situation: Situation): void;
  late(input: string, text: string): void;
  /** The first time that a rule reaches that bound. */
  overflowed(rule: string, bound: string): void;
}

export const newDetectorState = (): DetectorState => ({
  engine: newEngineState(),
  waiting: [],
  watermarkMs: -Infinity,
  inputs: new Map(),
});

/** After this much silence, an input's time goes on with the clock on the wall. */
export const idleMs = 1000;

/** Ties go by content, so that the order of arrival leaves no mark. */
const isEarlier = ([a, aText]: Waiting, [b, bText]: Waiting): boolean =>
  a.time !== b.time
    ? a.time < b.time
    : a.start !== b.start
      ? a.start < b.start
      : a.from !== b.from
        ? a.from < b.from
        : aText < bText;

/** Lines in, situations out. It reads no clock, so the same calls give the same results. */
export class Detector {
  readonly set: RuleSet;
  readonly state: DetectorState;
  readonly inputs: Map<string, Input>;
  readonly counts = { events: 0, malformed: 0, late: 0, situations: 0 };
  /** By rule and bound. */
  readonly overflows = new Map<string, number>();
  readonly engine: Engine;
  readonly #listener: DetectorListener;

  constructor(set: RuleSet, listener: DetectorListener, state = newDetectorState()) {
    this.set = set;
    this.state = state;
    this.#listener = listener;
    this.inputs = new Map(Object.entries(set.inputs).map(([name, spec]) => [name, new Input(name, spec)]));
    for (const name of state.inputs.keys()) if (!this.inputs.has(name)) state.inputs.delete(name);
    this.engine = new Engine(set, state.engine, {
      emit: (situation) => {
        this.counts.situations++;
        listener.situation(situation);
      },
      overflowed: (rule, bound) => this.#overflowed(rule, bound),
    });
  }

  /** What it could not do, in sentences. Any of these may hide a situation. */
  get shortfalls(): string[] {
    const { malformed, late } = this.counts;
    return [
      ...(malformed > 0 ? [`${counted(malformed, 'line')} could not be read.`] : []),
      ...(late > 0
        ? [`${counted(late, 'event')} came more than ${this.set.lateness / 1000} s late, and went unused.`]
        : []),
      ...[...this.overflows].map(
        ([what, count]) =>
          `The rule ${what.replace(' ', ' reached its limit of ')} ${counted(count, 'time')}.`,
      ),
      ...this.set.rules.flatMap(({ name, formulas }) =>
        formulas
          .filter(({ answers, failures, typeErrors }) => typeErrors > 0 || (answers === 0 && failures > 0))
          .map(
            ({ source, lastFailure, typeErrors }) =>
              `In the rule ${name}, ${source} could ${typeErrors > 0 ? `not be evaluated for ${counted(typeErrors, 'event')}` : 'never be evaluated'}: ${lastFailure}.`,
          ),
      ),
    ];
  }

  /** Returns why it is malformed, if it is. An event later than `notAfterMs` is, since it would make all others late. */
  take(name: string, text: string, wallMs: number, notAfterMs = Infinity): string | undefined {
    const { state, set, engine } = this;
    let event;
    try {
      event = this.inputs.get(name)?.eventOf(text, wallMs);
      if (!event) return undefined;
      if (event.time > notAfterMs) throw new MalformedEvent('its time is far in the future');
    } catch (error) {
      if (!(error instanceof MalformedEvent)) throw error;
      this.counts.malformed++;
      return error.message;
    }
    this.counts.events++;
    let own = state.inputs.get(name);
    if (!own) state.inputs.set(name, (own = { latestMs: -Infinity, heardAtMs: wallMs }));
    if (event.time < state.watermarkMs) {
      this.counts.late++;
      this.#listener.late(name, text);
      return undefined;
    }
    own.heardAtMs = wallMs;
    if (event.time > own.latestMs) own.latestMs = event.time;
    if (set.detection === 'guaranteed') push(state.waiting, [event, text], isEarlier);
    else engine.take(event);
    this.#advanceWatermark(undefined);
    return undefined;
  }

  /** Time goes on for an input that is silent, so that absence fires and windows close. */
  tick(wallMs: number): void {
    // Only a rule that must notice a stream that never began is worth starting the clock for.
    if (
      this.state.inputs.size === 0 &&
      this.engine.rules.some((running) => running.isEager && running.rule.spec.window)
    )
      for (const name of this.inputs.keys())
        this.state.inputs.set(name, { latestMs: wallMs, heardAtMs: wallMs });
    this.#advanceWatermark(wallMs);
  }

  /** After an outage, the silence was ours: its events are still to come. */
  forgive(wallMs: number): void {
    for (const own of this.state.inputs.values()) own.heardAtMs = wallMs;
  }

  /** No more will come. With `untilMs`, the clock goes on to then; without, open tumbling windows are reported as they stand. */
  finish(untilMs?: number): void {
    this.#release(Infinity);
    this.engine.advance((untilMs ?? this.state.engine.clockMs) + justAfterMs);
    if (untilMs === undefined) this.engine.finish();
  }

  /** A run is over. All that was due by now fires, and open tumbling windows are reported as they stand. */
  finishAt(wallMs: number): void {
    const times = [...this.state.inputs.values()].map(
      ({ latestMs, heardAtMs }) => latestMs + wallMs - heardAtMs,
    );
    this.finish(Math.max(this.state.engine.clockMs, ...times));
    this.engine.finish();
  }

  #advanceWatermark(wallMs: number | undefined): void {
    const { state, set } = this;
    let leastMs = Infinity;
    for (const own of state.inputs.values()) {
      if (wallMs !== undefined && wallMs - own.heardAtMs >= idleMs) {
        own.latestMs = Math.max(own.latestMs, state.watermarkMs) + wallMs - own.heardAtMs;
        own.heardAtMs = wallMs;
      }
      leastMs = Math.min(leastMs, own.latestMs);
    }
    if (leastMs < Infinity && leastMs - set.lateness > state.watermarkMs)
      state.watermarkMs = leastMs - set.lateness;
    this.#release(state.watermarkMs);
    if (Number.isFinite(leastMs))
      this.engine.advance(set.detection === 'guaranteed' ? state.watermarkMs : leastMs);
  }

  #release(beforeMs: number): void {
    const { waiting } = this.state;
    for (let first; (first = waiting[0]); pop(waiting, isEarlier)) {
      if (first[0].time >= beforeMs && waiting.length <= this.set.limits.events) break;
      if (first[0].time >= beforeMs) this.#overflowed('set', 'events');
      this.engine.take(first[0]);
    }
  }

  #overflowed(rule: string, bound: string): void {
    const count = this.overflows.get(`${rule} ${bound}`) ?? 0;
    this.overflows.set(`${rule} ${bound}`, count + 1);
    if (count === 0) this.#listener.overflowed(rule, bound);
  }
}
