import { once } from 'node:events';
import { nowMs } from '../../../base/clock.js';
import { InputError, messageOf } from '../../../base/errors.js';
import type { ActivationContext } from '../../actions/action.js';
import { componentsNamed, instanceNamed } from '../../scenario/system-section.js';
import type { Planned } from './injector.js';
import type { FaultCommands } from './fault-commands.js';
import type { Testbed } from '../../testbed/testbed.js';

export interface RoundContext {
  testbed: Testbed;
  orders: FaultCommands;
  trafficEnd: AbortSignal;
  onChange: () => void;
  onHealed: () => void;
  /** For what ends the whole run. */
  onError: (error: unknown) => void;
}

const maxFiringsKept = 20;
const maxReasonsKept = 10;

/** One start of one fault, until it is healed. */
export class FaultActivation {
  /** It is being put in place, or taken away. */
  isBusy = false;
  readonly #planned: Planned;
  readonly #context: RoundContext;
  readonly #ending = new AbortController();
  readonly #heals: ((isFinal: boolean) => unknown)[] = [];
  readonly #window = { fromMs: nowMs(), toMs: null as number | null };
  readonly #number: number;
  /** The shortest `for` around it. */
  readonly #forMs: number | undefined;
  #timedFromMs = nowMs();
  #starting: Promise<void> | undefined;
  #healing: Promise<void> | undefined;

  constructor(planned: Planned, context: RoundContext) {
    this.#planned = planned;
    this.#context = context;
    this.#number = planned.record.windows.push(this.#window);
    const times = planned.lineage.flatMap(({ forMs }) => forMs ?? []);
    this.#forMs = times.length > 0 ? Math.min(...times) : undefined;
  }

  holdsUntilMs(movedAtMs: number): number {
    const { holdsMs = 0 } = this.#planned.spec;
    if (holdsMs !== Infinity) return holdsMs && movedAtMs + holdsMs;
    // With no end of its own, it is healed when all has gone quiet.
    return this.#forMs === undefined ? 0 : this.#timedFromMs + this.#forMs;
  }

  start(): Promise<void> {
    const { spec } = this.#planned;
    return (this.#starting ??= this.#attempt(() => spec.start(this.#stage())).then(() => {
      this.#context.onChange();
      if (spec.timing === 'moment') this.#window.toMs = nowMs();
    }));
  }

  /** Resolves when it has been healed. */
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
    if (this.#planned.spec.holdsMs || !isFinal) this.#context.onChange();
    this.#context.onHealed();
  }

  /** One fault's failure must not keep the others from being healed. */
  async #attempt(action: () => unknown): Promise<void> {
    this.isBusy = true;
    try {
      await action();
    } catch (error) {
      if (error instanceof InputError) this.#context.onError(error);
      remember(this.#planned.record.refusals, messageOf(error));
    } finally {
      this.isBusy = false;
    }
  }

  #stage(): ActivationContext {
    const { record, keys } = this.#planned;
    const { testbed, orders, trafficEnd } = this.#context;
    const { system } = testbed.scenario;
    const isFirst = this.#number === 1;
    const id = `${record.id}${isFirst ? '' : `.${this.#number}`}${testbed.idSuffix}`;
    const salt = isFirst ? this.#planned.salt : `${this.#planned.salt} ${this.#number}`;
    return {
      id,
      salt,
      keys,
      forMs: this.#forMs,
      testbed,
      ending: this.#ending.signal,
      trafficEnd,
      componentsNamed: (name) => componentsNamed(system, name),
      instanceNamed: (component, instance) =>
        typeof instance === 'number' ? instanceNamed(system, component ?? '', instance) : (instance ?? null),
      order: (order) => {
        orders.give({ id, kind: record.kind, salt }, order);
        this.#heals.push(() => orders.withdraw(id));
      },
      fired(firing) {
        if (record.fired++ < maxFiringsKept) record.firings.push({ atMs: nowMs(), ...firing });
      },
      failed: (reason) => remember(record.refusals, reason),
      missed: (reason) => remember(record.misses, reason),
      disrupted(fields) {
        const disruption = { ...fields, cause: record.kind };
        testbed.disruptions.push(disruption);
        return disruption;
      },
      onHeal: (heal) => void this.#heals.push(heal),
    };
  }
}

export function remember(reasons: string[], reason: string): void {
  if (!reasons.includes(reason) && reasons.length < maxReasonsKept) reasons.push(reason);
}
