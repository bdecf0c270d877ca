import { type DetectorEvent, type DetectedSituation, fieldsOfSituation } from './event.js';
import type { RuleSet } from './rule-set.js';
import { newRuleState, type RuleState, RunningRule } from './running-rule.js';

/**
 * Everything that an engine remembers. It is plain data, so that it survives a checkpoint and a reload of the
 * rules.
 */
export interface EngineState {
  clockMs: number;
  firstEventMs: number | undefined;
  /** The state of each rule, under the rule's signature. */
  rules: Map<string, RuleState>;
  /**
   * The direct causes of recent events, by event id, in a newer and an older map. When the newer one is full, it
   * replaces the older one. These are plain maps and not a cache, because checkpoints store them.
   */
  ancestry: [Map<string, readonly string[]>, Map<string, readonly string[]>];
}

const noAncestry = (): Map<string, readonly string[]> => new Map();

export const newEngineState = (): EngineState => ({
  clockMs: -Infinity,
  firstEventMs: undefined,
  rules: new Map(),
  ancestry: [noAncestry(), noAncestry()],
});

export interface EngineListener {
  emit(situation: DetectedSituation): void;
  overflowed(rule: string, bound: string): void;
}

const maxAncestors = 10_000;
/** One rule's situations can be another's events, so a single event could set off a huge cascade. This limits it. */
const maxFedPerStep = 1_000_000;

/** Runs a rule set over events, in the order in which it is given them. Its clock is the time of those events. */
export class Engine {
  readonly state: EngineState;
  readonly rules: RunningRule[];
  readonly #set: RuleSet;
  readonly #listener: EngineListener;
  readonly #bySource = new Map<string, RunningRule[]>();
  readonly #tracksCauses: boolean;
  /** The situations that are waiting to be passed, as events, to the rules that read them. */
  readonly #fed: DetectorEvent[] = [];

  /** A rule continues from its saved state if `state` has one with the same signature. Otherwise it starts afresh. */
  constructor(set: RuleSet, state: EngineState, listener: EngineListener) {
    this.state = state;
    this.#set = set;
    this.#listener = listener;
    this.#tracksCauses = set.rules.some(({ spec }) =>
      JSON.stringify(spec.pattern ?? []).includes('"causedBy"'),
    );
    const scope = {
      firstEventMs: () => state.firstEventMs ?? 0,
      isActive: (rule: string, group: string) => this.#isActive(rule, group),
    };
    const host = {
      set,
      emit: (situation: DetectedSituation) => this.#emit(situation),
      overflowed: listener.overflowed.bind(listener),
      descends: (event: DetectorEvent, id: string) => this.#descends(event, id),
    };
    this.rules = set.rules.map(
      (rule) =>
        new RunningRule(rule, rule.operator(scope), state.rules.get(rule.signature) ?? newRuleState(), host),
    );
    for (const [signature, left] of state.rules) {
      if (set.rules.some((rule) => rule.signature === signature)) continue;
      // This rule was changed or removed. End its active situations, since consumers have seen them begin.
      for (const {
        state: { begun },
      } of left.active.byName.values())
        listener.emit({ ...begun, phase: 'end', time: state.clockMs, causes: [] });
    }
    state.rules = new Map(this.rules.map((running) => [running.rule.signature, running.state]));
    for (const running of this.rules) {
      for (const source of running.rule.from)
        this.#bySource.set(source, [...(this.#bySource.get(source) ?? []), running]);
      if (state.clockMs > -Infinity) running.open(state.clockMs);
    }
  }

  /** Processes an event. If its time is before the engine's clock, it is treated as happening now. */
  take(event: DetectorEvent): void {
    this.state.firstEventMs ??= event.time;
    this.advance(event.time);
    this.#deliver(event);
    this.#feed();
  }

  /** Advances the clock to `time`, and fires the timers that fall due on the way, in order. */
  advance(time: number): void {
    const { state } = this;
    if (time <= state.clockMs) return;
    if (state.clockMs === -Infinity) for (const running of this.rules) running.open(time);
    for (;;) {
      let first: RunningRule | undefined;
      for (const running of this.rules)
        if (running.dueMs <= time && running.dueMs < (first?.dueMs ?? Infinity)) first = running;
      if (!first) break;
      state.clockMs = Math.max(state.clockMs, Math.floor(first.dueMs * 256) / 256);
      first.fire();
      this.#feed();
    }
    state.clockMs = time;
  }

  /** Reports the tumbling windows that are still open as partial. Call it when the input has ended. */
  finish(): void {
    for (const running of this.rules) {
      running.finish();
      this.#feed();
    }
  }

  #deliver(event: DetectorEvent): void {
    const { ancestry, clockMs } = this.state;
    if (
      this.#tracksCauses &&
      event.id !== undefined &&
      event.causes.length > 0 &&
      ancestry[0].set(event.id, event.causes).size > this.#set.limits.keys
    )
      this.state.ancestry = [noAncestry(), ancestry[0]];
    const time = Math.floor(clockMs * 256) / 256;
    for (const running of this.#bySource.get(event.from) ?? []) running.take(event, time);
  }

  #feed(): void {
    if (this.#fed.length === 0) return;
    for (const event of this.#fed) this.#deliver(event);
    this.#fed.length = 0;
  }

  #emit(situation: DetectedSituation): void {
    const { situation: name, phase, id, start, time, causes } = situation;
    const from = phase === 'end' ? `${name}.end` : name;
    this.#listener.emit(situation);
    if (!this.#bySource.has(from)) return;
    if (this.#fed.length >= maxFedPerStep) return this.#listener.overflowed(name, 'events');
    this.#fed.push({
      from,
      start,
      time,
      id,
      causes: causes.flatMap((cause) => cause.id ?? []),
      fields: fieldsOfSituation(situation),
    });
  }

  #isActive(rule: string, group: string): boolean {
    const running = this.rules.find((each) => each.rule.name === rule);
    return running?.state.active.byName.has(running.rule.by.length > 0 ? group : '') ?? false;
  }

  #descends(event: DetectorEvent, id: string): boolean {
    const [newer, older] = this.state.ancestry;
    const ancestors = new Set(event.causes);
    for (const each of ancestors) {
      if (each === id || ancestors.size > maxAncestors) break;
      for (const cause of newer.get(each) ?? older.get(each) ?? []) ancestors.add(cause);
    }
    return ancestors.has(id);
  }
}
