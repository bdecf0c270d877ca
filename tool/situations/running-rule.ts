import { createHash } from 'node:crypto';
import { jsonOf } from '../../schemas/model/values.js';
import { type DetectorEvent, type Fields, justAfterMs, maxCauses, type DetectedSituation } from './event.js';
import { type Group, type GroupsData, nextWoken, noGroups, wake } from './groups.js';
import type { Detection, RuleOperator, OperatorContext } from './operators/operator.js';
import type { RuleSet } from './rule-set.js';

/**
 * Everything that one rule remembers. It is plain data, so that it survives a checkpoint and a reload of the rules.
 */
export interface RuleState {
  groups: GroupsData<unknown>;
  /**
   * The situations that have begun and not ended, by group. If the rule has `lasts`, each has a timer for its end.
   */
  active: GroupsData<{ begun: DetectedSituation; untilMs: number }>;
  /**
   * How many events or partial matches the rule keeps in memory, by group and in total. `limits.events` bounds the
   * total.
   */
  held: Map<string, number>;
  heldInAll: number;
  /**
   * How many situations each group has had at the latest time. The count goes into their ids, so that those differ.
   */
  latest: { time: number; counts: Map<string, number> };
}

export const newRuleState = (): RuleState => ({
  groups: noGroups(),
  active: noGroups(),
  held: new Map(),
  heldInAll: 0,
  latest: { time: NaN, counts: new Map() },
});

export interface RuleHost {
  set: Pick<RuleSet, 'name' | 'limits'>;
  emit(situation: DetectedSituation): void;
  overflowed(rule: string, bound: string): void;
  descends(event: DetectorEvent, id: string): boolean;
}

type AnyGroup = Group<unknown>;

const textOf = (value: unknown): string =>
  typeof value === 'string' ? value : typeof value === 'number' ? String(value) : jsonOf(value);

/**
 * Runs one rule. It sorts events into groups by the rule's `by`, and hands them to the rule's operator. It also
 * keeps the groups' timers, enforces the limits on memory, and turns what the operator detects into situations.
 */
export class RunningRule implements OperatorContext<unknown> {
  readonly rule: RuleSet['rules'][number];
  readonly state: RuleState;
  readonly #operator: RuleOperator;
  readonly #host: RuleHost;

  constructor(rule: RuleSet['rules'][number], operator: RuleOperator, state: RuleState, host: RuleHost) {
    this.rule = rule;
    this.state = state;
    this.#operator = operator;
    this.#host = host;
  }

  get dueMs(): number {
    return Math.min(
      this.state.groups.timers[0]?.[0] ?? Infinity,
      this.state.active.timers[0]?.[0] ?? Infinity,
    );
  }

  get isEager(): boolean {
    return this.#operator.isEager === true && this.rule.by.length === 0;
  }

  /** Called when the engine's clock starts, or when the rule is added later. An eager rule gets its one group now. */
  open(time: number): void {
    if (this.isEager && !this.state.groups.byName.has(''))
      this.wake(this.#add('', {}, time), time + justAfterMs);
  }

  take(event: DetectorEvent, time: number): void {
    const { where, by, spec } = this.rule;
    if (where && where.of(event.fields) !== true) return;
    if (spec.when !== undefined && this.#tookForAll(event, time)) return;
    let name = '';
    for (const part of by) {
      const value = part[1].of(event.fields);
      if (value === undefined || value === null) return;
      name = name === '' ? textOf(value) || '\0' : `${name}\0${textOf(value)}`;
    }
    const group = this.state.groups.byName.get(name) ?? this.#openFor(name, event, time);
    if (group) this.#operator.take(group, event, time, this);
  }

  /** Fires the rule's earliest timer. */
  fire(): void {
    const { groups, active } = this.state;
    const time = this.dueMs;
    if (groups.timers[0]?.[0] === time) {
      const group = nextWoken(groups);
      return group && this.#operator.woken?.(group, time, this);
    }
    const lasting = nextWoken(active);
    if (lasting && lasting.state.untilMs < time) this.end(lasting, lasting.state.untilMs);
    else if (lasting) wake(active, lasting, lasting.state.untilMs + justAfterMs);
  }

  finish(): void {
    for (const name of [...this.state.groups.byName.keys()].sort()) {
      const group = this.state.groups.byName.get(name);
      if (group) this.#operator.finish?.(group, this);
    }
  }

  wake(group: AnyGroup, atMs: number): void {
    wake(this.state.groups, group, atMs);
  }

  forget({ name }: AnyGroup): void {
    const { state } = this;
    state.groups.byName.delete(name);
    state.heldInAll -= state.held.get(name) ?? 0;
    state.held.delete(name);
    // A forgotten group's timer stays in the heap until it is due. When too many have piled up, rebuild the heap.
    if (state.groups.timers.length <= 2 * state.groups.byName.size + 1000) return;
    state.groups.timers = [];
    for (const group of state.groups.byName.values()) {
      const { dueMs } = group;
      wake(state.groups, Object.assign(group, { dueMs: Infinity }), dueMs);
    }
  }

  hold({ name }: AnyGroup, count: number): boolean {
    const { state } = this;
    if (count > 0 && state.heldInAll + count > this.#host.set.limits.events) {
      this.overflowed('events');
      return false;
    }
    state.heldInAll += count;
    state.held.set(name, (state.held.get(name) ?? 0) + count);
    return true;
  }

  overflowed(bound: string): void {
    this.#host.overflowed(this.rule.name, bound);
  }

  descends(event: DetectorEvent, id: string): boolean {
    return this.#host.descends(event, id);
  }

  begin(group: AnyGroup, detection: Detection): void {
    const { active } = this.state;
    if (active.byName.has(group.name)) return;
    const begun = this.#situation('begin', group, detection);
    active.byName.set(group.name, {
      name: group.name,
      key: group.key,
      state: { begun, untilMs: Infinity },
      dueMs: Infinity,
    });
    this.#host.emit(begun);
  }

  end({ name }: AnyGroup, time: number, values?: Fields, causes: readonly DetectorEvent[] = []): void {
    const begun = this.state.active.byName.get(name)?.state.begun;
    if (begun && this.state.active.byName.delete(name))
      this.#host.emit({
        ...begun,
        phase: 'end',
        time,
        values: values ?? begun.values,
        causes: reportedCauses(causes),
      });
  }

  whole(group: AnyGroup, detection: Detection): void {
    const { lasts } = this.rule.spec;
    const { active } = this.state;
    if (lasts === undefined) return this.#host.emit(this.#situation('whole', group, detection));
    if (active.byName.size >= this.#host.set.limits.keys && !active.byName.has(group.name))
      return this.overflowed('keys');
    this.begin(group, detection);
    const lasting = active.byName.get(group.name);
    if (lasting) wake(active, lasting, (lasting.state.untilMs = detection.time + lasts) + justAfterMs);
  }

  #situation(
    phase: DetectedSituation['phase'],
    { name, key }: AnyGroup,
    { start, time, values, causes, partial }: Detection,
  ): DetectedSituation {
    const { state, rule } = this;
    if (state.latest.time !== time) state.latest = { time, counts: new Map() };
    const number = state.latest.counts.get(name) ?? 0;
    state.latest.counts.set(name, number + 1);
    const id = createHash('sha256')
      .update(`${this.#host.set.name} ${rule.name} ${start} ${time} ${number} ${name}`)
      .digest('hex')
      .slice(0, 24);
    return {
      situation: rule.name,
      phase,
      id,
      start,
      time,
      key,
      values,
      action: rule.spec.action?.name,
      partial,
      causes: reportedCauses(causes),
    };
  }

  /**
   * In a `when` rule, a situation from a rule with no key concerns every group. Returns whether the event was one
   * of those, and has been given to all groups.
   */
  #tookForAll(event: DetectorEvent, time: number): boolean {
    if (this.rule.by.every(([name]) => Object.hasOwn(event.fields, name))) return false;
    for (const group of this.state.groups.byName.values()) this.#operator.take(group, event, time, this);
    return true;
  }

  #openFor(name: string, event: DetectorEvent, time: number): AnyGroup | undefined {
    if (this.#operator.opens?.(event) === false || !this.#makeRoom(time)) return undefined;
    const key: Fields = {};
    for (const [own, formula] of this.rule.by) key[own] = formula.of(event.fields);
    return this.#add(name, key, time);
  }

  #add(name: string, key: Fields, time: number): AnyGroup {
    const group = { name, key, state: this.#operator.start(time), dueMs: Infinity };
    this.state.groups.byName.set(name, group);
    return group;
  }

  /**
   * Returns whether a new group may be added. At the limit of keys, a tumbling window refuses it, because the
   * window soon closes and its other groups stay exact. Any other rule drops the oldest tenth of its groups.
   */
  #makeRoom(time: number): boolean {
    const { byName } = this.state.groups;
    const { keys } = this.#host.set.limits;
    if (byName.size < keys) return true;
    this.overflowed('keys');
    if (this.rule.spec.window?.tumbling) return false;
    for (const group of byName.values()) {
      if (byName.size < keys * 0.9) break;
      this.end(group, time);
      this.forget(group);
    }
    return true;
  }
}

const reportedCauses = (causes: readonly DetectorEvent[]): DetectedSituation['causes'] =>
  causes.slice(0, maxCauses).map(({ from, time, id, fields }) => ({ from, time, id, event: fields }));
