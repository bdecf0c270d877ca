import { counted } from '../../base/text.js';
import { Engine, type EngineState, newEngineState } from './engine.js';
import { type DetectorEvent, justAfterMs, MalformedEvent, type DetectedSituation } from './event.js';
import { pop, push } from './heap.js';
import { Input } from './input.js';
import type { RuleSet } from './rule-set.js';

type Waiting = [event: DetectorEvent, text: string];

/**
 * Everything that a detector remembers. It is plain data, so that it survives a checkpoint and a reload of the
 * rules.
 */
export interface DetectorState {
  engine: EngineState;
  /**
   * With `detection: guaranteed`, events wait in this heap until the watermark passes them, and so are processed in
   * order.
   */
  waiting: Waiting[];
  /** An event before this time is late. It is the time of the slowest input, less the rule set's `lateness`. */
  watermarkMs: number;
  /** For each input, the time of its latest event, and the wall-clock time at which it was last heard from. */
  inputs: Map<string, { latestMs: number; heardAtMs: number }>;
}

export interface DetectorListener {
  situation(situation: DetectedSituation): void;
  late(input: string, text: string): void;
  /** Called only the first time that a rule reaches this limit. */
  overflowed(rule: string, bound: string): void;
}

const newDetectorState = (): DetectorState => ({
  engine: newEngineState(),
  waiting: [],
  watermarkMs: -Infinity,
  inputs: new Map(),
});

/** Once an input has been silent for this long, its event time advances with the wall clock. */
const idleMs = 1000;

/**
 * Events with equal times are ordered by their content, so that the result does not depend on the order of arrival.
 */
const isEarlier = ([a, aText]: Waiting, [b, bText]: Waiting): boolean =>
  a.time !== b.time
    ? a.time < b.time
    : a.start !== b.start
      ? a.start < b.start
      : a.from !== b.from
        ? a.from < b.from
        : aText < bText;

/**
 * Finds situations in streams of events, such as "the CPU stayed above 90 % for a minute". It parses each line of
 * an input into an event, sets aside those that are malformed or late, and passes the rest to the `Engine`, which
 * runs the rules. It never reads a clock: the caller gives the time, so replaying the same calls gives the same
 * situations.
 *
 *     const detector = new Detector(parseRuleSet(source, 'rules.yaml'), listener);
 *     detector.take('events', '{"time": 1525950748000, "cpu": 91.5}', Date.now());
 *     detector.finish();
 */
export class Detector {
  readonly set: RuleSet;
  readonly state: DetectorState;
  readonly inputs: Map<string, Input>;
  readonly counts = { events: 0, malformed: 0, late: 0, situations: 0 };
  /** How often each rule has reached each limit, under the key `RULE LIMIT`. */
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

  /** Sentences that tell the user what the detector had to skip. Any of these may have hidden a situation. */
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

  /**
   * Processes one line of the named input. If the line is malformed, it returns the reason. An event with a time
   * after `notAfterMs` counts as malformed, because it would move the watermark so far that all later events were
   * late.
   */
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

  /**
   * Advances the time of silent inputs with the wall clock, so that windows close and rules about absent events
   * fire.
   */
  tick(wallMs: number): void {
    // Normally the first event starts the clock. A rule about silence must fire even if no event ever comes, so for
    // such a rule the wall clock starts it.
    if (
      this.state.inputs.size === 0 &&
      this.engine.rules.some((running) => running.isEager && running.rule.spec.window)
    )
      for (const name of this.inputs.keys())
        this.state.inputs.set(name, { latestMs: wallMs, heardAtMs: wallMs });
    this.#advanceWatermark(wallMs);
  }

  /**
   * Restarts the measuring of silence after the detector was down or disconnected. The inputs were not silent in
   * that time: their events are still waiting in the queues.
   */
  forgive(wallMs: number): void {
    for (const own of this.state.inputs.values()) own.heardAtMs = wallMs;
  }

  /**
   * Ends the input. With `untilMs`, the clock advances to that time. Without it, tumbling windows that are still
   * open are reported as partial.
   */
  finish(untilMs?: number): void {
    this.#release(Infinity);
    this.engine.advance((untilMs ?? this.state.engine.clockMs) + justAfterMs);
    if (untilMs === undefined) this.engine.finish();
  }

  /**
   * Ends the input at the end of a run. Everything that was due by `wallMs` fires, and open tumbling windows are
   * reported as partial.
   */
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

  /**
   * Passes the waiting events before this time to the engine. If too many wait, the earliest are passed on
   * regardless.
   */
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
