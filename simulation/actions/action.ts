import type { BrokerDisruption } from '../../ledger/context/judging-context.js';
import type { FaultCommand, FaultOptions } from '../../schemas/generated.js';
import type { Testbed } from '../testbed/testbed.js';
import type { Options, Values } from '../scenario/fault-options.js';

export type FaultOrder = Pick<FaultCommand, 'components' | 'step'> &
  Partial<
    Pick<
      FaultCommand,
      'from' | 'instance' | 'queue' | 'routingKey' | 'where' | 'threshold' | 'limit' | 'nth' | 'everyNth'
    >
  > & {
    options?: Partial<FaultOptions> | undefined;
  };

/** What one start of a fault may use. */
export interface ActivationContext {
  id: string;
  /** Made of the seed and the fault, for every choice that the fault makes. */
  salt: string;
  /** The keys that can meet the fault, where they are known before the run. */
  keys: readonly string[] | undefined;
  forMs: number | undefined;
  testbed: Testbed;
  /** Aborted when the fault is to end. */
  ending: AbortSignal;
  /** Aborted when the workload is out, or the duration is up. */
  trafficEnd: AbortSignal;
  /** A component's name; or a process's, which stands for all that it hosts. */
  componentsNamed(name: string): string[];
  instanceNamed(component: string | undefined, instance: number | string | undefined): string | null;
  /** Has the adapters apply the fault until it is healed. */
  order(order: FaultOrder): void;
  /** For what no adapter sees. With no `metTraffic`, it counts only if traffic follows: at `component`, or anywhere. */
  fired(firing?: { detail?: string; component?: string; metTraffic?: boolean; atMs?: number }): void;
  /** It could not be done as stated, which rules out a pass. */
  failed(reason: string): void;
  /** There was nothing to do it to. */
  missed(reason: string): void;
  /** Returns the record, whose end can still be set. */
  disrupted(disruption: Omit<BrokerDisruption, 'cause'>): BrokerDisruption;
  /** `isFinal`: the run is over, rather than the fault's own time. */
  onHeal(heal: (isFinal: boolean) => unknown): void;
}

/** A fault as a scenario states it. */
export interface Action {
  /** The component that it acts at, and the one adapter that can do it there. */
  needs?: { component: string; adapter: 'probe' | 'proxy' } | undefined;
  /** Processes or a broker that we started; or else, for a broker, its owner's consent. */
  demands?: 'processes' | 'ownBroker' | 'consent' | undefined;
  /** For the summary. */
  label: string;
  /** It has no label of its own, so reports give its number among the scenario's faults. */
  isKnownByPlace?: boolean;
  /** An expression that adapters will evaluate for it. */
  condition?: string | undefined;
  /** How often one start of it is meant to fire, where that is stated. */
  planned?: number | undefined;
  /** It waits for events to pass, keeps something in some state, or strikes once. */
  timing: 'events' | 'state' | 'moment';
  /** The longest that it keeps a message from moving. Infinity: for as long as it lasts. */
  holdsMs?: number;
  /** How many instances of its component it may ask for. */
  mostInstances?: number;
  /** Whether the seed alone decides which events it hits. */
  isReproducible?(keysAreKnown: boolean): boolean;
  start(stage: ActivationContext): void | Promise<void>;
}

/** Options that don't go together. */
export class OptionError extends Error {}

export interface ActionKind<All extends Options = Options> {
  description: string;
  options: All;
  /** Throws an OptionError. A list stands for entries of `faults` that run together. */
  plan(options: Values<All>): Action | unknown[];
}

export const defineAction = <const All extends Options>(kind: ActionKind<All>): ActionKind =>
  kind as ActionKind;

export const component = { type: 'component', required: true, description: 'Where it acts' } as const;
export const instance = {
  type: 'instance',
  description: 'Only this instance: its number from 1, or its name',
} as const;
