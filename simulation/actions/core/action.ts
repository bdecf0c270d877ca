import type { Options } from '../../scenario/fault-options.js';
import type { FaultPlan } from '../../scenario/fault-plan.js';
import type { FaultDefinition, FaultTable } from '../../scenario/faults-section.js';
import type { Ports } from './ports.js';

/** One start of one fault. A fault with `every` has a new one each time. The action reports through it what happened. */
export interface Activation {
  /** Such as `drop#2`. Observations and deaths that the fault causes carry it. */
  id: string;
  /** Made from the seed and the fault. Every random choice of the fault is a hash of this, so that a seed repeats. */
  salt: string;
  /** The keys that can meet the fault, if they are known before the run. */
  keys: Iterable<string> | undefined;
  /** How long it is to last: the shortest `for` of the fault and of the groups around it. */
  forMs: number | undefined;
  /** For an action with a `trigger`, the step at which it is to strike. `port` is that of the connection which carries it. */
  step: { instance: string; port: number | undefined } | undefined;
  /** Aborted when the fault is to end. */
  ending: AbortSignal;
  /** Aborted when the whole workload has been sent, or the scenario's duration is up. */
  trafficEnd: AbortSignal;
  /** Aborted when the run is interrupted. */
  interruption: AbortSignal;
  /**
   * Reports a firing that no adapter observes. Unless `metTraffic` is true, it counts only if there is traffic
   * afterwards: at `component` if that is given, and otherwise anywhere.
   */
  fired(firing?: { detail?: string; component?: string; metTraffic?: boolean; atMs?: number }): void;
  /** Reports that the fault could not be carried out as stated. The run then can't pass. */
  failed(reason: string): void;
  /** Reports that the fault found nothing to act on, such as an empty queue. */
  missed(reason: string): void;
  /** Adds a step that ends the fault. `isFinal` is true if the run is ending, and false if only the fault's time is up. */
  onHeal(heal: (isFinal: boolean) => unknown): void;
}

/** A fault with its options read, ready to start. */
export interface Action extends FaultPlan {
  /**
   * Set if the fault waits for one step of an event. This injects a `stall` at that step. `start` is called, and `for`
   * begins to count, when an adapter has stalled there. The step goes on as soon as the fault has fired.
   */
  trigger?: ((activation: Activation, ports: Ports) => void | Promise<void>) | undefined;
  /** Resolves when the fault is in force or, if it happens once, has happened. It takes from `ports` only what it needs. */
  start(activation: Activation, ports: Ports): void | Promise<void>;
}

export type ActionKind<All extends Options = Options> = FaultDefinition<Action, All>;

export type ActionTable = FaultTable<Action>;

/** Lets TypeScript infer the type of `plan`'s argument from `options`. */
export const defineAction = <const All extends Options>(kind: ActionKind<All>): ActionKind =>
  kind as ActionKind;
