import type { FaultCommand } from '../../schemas/generated.js';
import type { Scope } from '../../schemas/routing.js';
import type { Worker } from '../testbed/worker.js';

export type FaultOrder = Omit<FaultCommand, keyof Scope | 'id' | 'kind' | 'salt' | 'leaseMs'>;

/** What a running fault may use. */
export interface Stage {
  id: string;
  /** Made of the seed and the fault, for every choice that the fault makes. */
  salt: string;
  /** The keys that can meet the fault, where they are known before the run. */
  keys: readonly string[] | undefined;
  /** A component's name; or a process's, which stands for all that it hosts. */
  componentsNamed(name: string): string[];
  workers: readonly Worker[];
  /** Has the adapters apply the fault until it is healed. */
  order(order: FaultOrder): void;
}

/** A fault as a scenario states it. */
export interface Action {
  /** The options that name components, so that they can be checked. */
  components: { from?: string | undefined; to?: string | undefined; component?: string };
  /** For the summary. */
  label: string;
  /** How often it is meant to fire, where that is stated. */
  planned: number | null;
  /** It waits in the adapters for events to pass, as opposed to striking at one moment. */
  actsOnEvents: boolean;
  /** Whether the seed alone decides which events it hits. */
  isReproducible(keysAreKnown: boolean): boolean;
  start(stage: Stage): void | Promise<void>;
}
