import type { FaultCommand, FaultOptions } from '../../schemas/generated.js';
import type { Worker } from '../testbed/worker.js';

export type FaultOrder = Pick<FaultCommand, 'components' | 'step'> &
  Partial<Pick<FaultCommand, 'from' | 'threshold' | 'limit' | 'nth'>> & { options?: Partial<FaultOptions> };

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
  /** The component that must be behind the proxy for it. */
  needsProxy?: string | undefined;
  /** For the summary. */
  label: string;
  /** How often it is meant to fire, where that is stated. */
  planned: number | null;
  /** It waits for events to pass, keeps connections in some state, or strikes once. */
  timing: 'events' | 'state' | 'moment';
  /** The longest that it keeps a message from moving. Infinity: for as long as it lasts. */
  holdsMs?: number;
  /** Whether the seed alone decides which events it hits. */
  isReproducible(keysAreKnown: boolean): boolean;
  start(stage: Stage): void | Promise<void>;
}
