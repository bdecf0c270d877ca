import { once } from 'node:events';
import { nowMs, until } from '../../../base/clock.js';
import { InputError, messageOf } from '../../../base/errors.js';
import type { Activation } from '../../actions/core/action.js';
import type { Ports } from '../../actions/core/ports.js';
import type { Testbed } from '../../testbed/testbed.js';
import type { FaultCommands } from './fault-commands.js';
import type { PlannedFault } from './planned-fault.js';
import { portsOn } from './ports.js';

export interface ActivationParts {
  testbed: Testbed;
  faultCommands: FaultCommands;
  trafficEnd: AbortSignal;
  /** Called when the fault has started or ended in a way that can set events moving. */
  onChange: () => void;
  onHealed: () => void;
  /** For an error that ends the whole run. */
  onError: (error: unknown) => void;
}

/**
 * When a fault is healed if it is still on at the end of a run. A fault that picks single events is healed `atRest`, or
 * `afterBacklog` if it holds them for a time, as `delay` does. Any other fault may keep events from those, and goes `first`.
 */
export type HealingTurn = 'first' | 'afterBacklog' | 'atRest';

const maxFiringsKept = 20;
const maxReasonsKept = 10;

/** One start of one fault. It runs the action, keeps the steps that undo it, and runs those when the fault is healed. */
export class FaultActivation {
  /** True while the fault is being started or healed. */
  isBusy = false;
  readonly id: string;
  readonly planned: PlannedFault;
  readonly #context: ActivationParts;
  readonly #ending = new AbortController();
  readonly #heals: ((isFinal: boolean) => unknown)[] = [];
  readonly #window = { fromMs: nowMs(), toMs: null as number | null };
  readonly #number: number;
  /** The shortest `for` around it. */
  readonly #forMs: number | undefined;
  #timedFromMs = nowMs();
  #step: Activation['step'];
  #arming: Promise<void> | undefined;
  #starting: Promise<void> | undefined;
  #healing: Promise<void> | undefined;

  constructor(planned: PlannedFault, context: ActivationParts) {
    this.planned = planned;
    this.#context = context;
    this.#number = planned.record.windows.push(this.#window);
    this.id = `${planned.record.id}${this.#number === 1 ? '' : `.${this.#number}`}${context.testbed.system.idSuffix}`;
    const times = planned.lineage.flatMap(({ forMs }) => forMs ?? []);
    this.#forMs = times.length > 0 ? Math.min(...times) : undefined;
  }

  /** Whether it is being carried out or healed, or is in force until a time that is yet to come. */
  get isUnderWay(): boolean {
    const hasEnd = this.#forMs !== undefined && this.#window.toMs === null;
    return this.#starting !== undefined && (this.isBusy || hasEnd);
  }

  get healingTurn(): HealingTurn {
    const { timing, holdsMs = 0 } = this.planned.spec;
    if (timing !== 'events' || holdsMs === Infinity) return 'first';
    return holdsMs > 0 ? 'afterBacklog' : 'atRest';
  }

  /** Until when this fault may be holding up a message that last moved at `movedAtMs`. Zero if it holds up none. */
  holdsUntilMs(movedAtMs: number): number {
    const { holdsMs = 0 } = this.planned.spec;
    if (holdsMs !== Infinity) return holdsMs && movedAtMs + holdsMs;
    // A fault with no `for` is healed only after all has gone quiet, so the run must not wait for its end.
    return this.#forMs === undefined || !this.#starting ? 0 : this.#timedFromMs + this.#forMs;
  }

  /** For a fault with a trigger, has the adapters stall at its step. */
  arm(): Promise<void> {
    return (this.#arming ??= this.#attempt(() => this.planned.spec.trigger?.(...this.#actionArguments())));
  }

  /** Tells it that an adapter has stalled at its step. */
  noteStep(step: Activation['step']): void {
    this.#step ??= step;
  }

  /** Resolves when an adapter has stalled at its step, or `ending` is aborted. */
  async awaitStep(ending: AbortSignal): Promise<void> {
    await this.arm();
    await until(() => this.#step !== undefined || ending.aborted, { timeoutMs: Infinity, everyMs: 2 });
    this.#window.fromMs = nowMs();
  }

  start(): Promise<void> {
    const { spec } = this.planned;
    return (this.#starting ??= this.#attempt(() => spec.start(...this.#actionArguments())).then(() => {
      this.#releaseStep();
      this.#context.onChange();
      if (spec.timing === 'moment') this.#window.toMs = nowMs();
    }));
  }

  /** Heals it when `ending` is aborted, and resolves after that. */
  async endWith(ending: AbortSignal, isFinal: () => boolean): Promise<void> {
    this.#timedFromMs = nowMs();
    if (!ending.aborted) await once(ending, 'abort');
    await this.heal(isFinal());
  }

  heal(isFinal: boolean): Promise<void> {
    return (this.#healing ??= this.#heal(isFinal));
  }

  async #heal(isFinal: boolean): Promise<void> {
    this.#ending.abort();
    await this.#starting;
    for (const heal of this.#heals.toReversed()) await this.#attempt(() => heal(isFinal));
    this.#window.toMs ??= nowMs();
    if (this.planned.spec.holdsMs || !isFinal) this.#context.onChange();
    this.#context.onHealed();
  }

  /** One fault's failure must not keep the others from being healed. */
  async #attempt(action: () => unknown): Promise<void> {
    this.isBusy = true;
    try {
      await action();
    } catch (error) {
      if (error instanceof InputError) this.#context.onError(error);
      remember(this.planned.record.refusals, messageOf(error));
    } finally {
      this.isBusy = false;
    }
  }

  #releaseStep(): void {
    if (this.planned.spec.trigger) this.#context.faultCommands.withdraw(this.id);
  }

  /** What the action gets to work with. */
  #actionArguments(): [Activation, Ports] {
    const { record, keys } = this.planned;
    const { testbed, faultCommands, trafficEnd } = this.#context;
    const isFirst = this.#number === 1;
    const activation: Activation = {
      id: this.id,
      step: this.#step,
      salt: isFirst ? this.planned.salt : `${this.planned.salt} ${this.#number}`,
      keys,
      forMs: this.#forMs,
      ending: this.#ending.signal,
      trafficEnd,
      interruption: testbed.signal,
      fired: (firing) => {
        this.#releaseStep();
        if (record.fired++ < maxFiringsKept) record.firings.push({ atMs: nowMs(), ...firing });
      },
      failed: (reason) => remember(record.refusals, reason),
      missed: (reason) => remember(record.misses, reason),
      onHeal: (heal) => void this.#heals.push(heal),
    };
    const ports = portsOn(testbed, record.kind, (fault, selection) => {
      faultCommands.send(activation, fault, selection);
      activation.onHeal(() => faultCommands.withdraw(activation.id));
    });
    return [activation, ports];
  }
}

/** Adds a reason to a fault's record, unless it is there already or the list is full. */
export function remember(reasons: string[], reason: string): void {
  if (!reasons.includes(reason) && reasons.length < maxReasonsKept) reasons.push(reason);
}
