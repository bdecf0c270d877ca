import type { CallStep } from '../../schemas/generated.js';

/** Where among the dependencies a fault acts. */
export interface DependencyAim {
  /** With no name, it acts on each dependency that has its step. */
  name?: string | undefined;
  /** With no step, it acts on whole connections. */
  step?: CallStep | undefined;
  table?: string | undefined;
  /** The error that it answers with, if the scenario names one. */
  error?: string | undefined;
}

/**
 * What is known of a fault before the run, once its options have been read. This is enough to check a scenario and to
 * size its testbed. `Action`, in actions/, adds the code that starts the fault.
 */
export interface FaultPlan {
  /** Follows the fault's kind in reports, as in `drop api → billing`. It also goes into the fault's random choices. */
  label: string;
  /** The fault has no label, so reports show its number among the scenario's faults. */
  isKnownByPlace?: boolean;
  /** `events`: it acts on messages as they pass. `state`: it holds until it is healed. `moment`: it happens once. */
  timing: 'events' | 'state' | 'moment';
  /** Set if only one kind of adapter can carry it out. The component must then have that adapter. */
  needs?: { component: string; adapter: 'probe' | 'proxy' } | undefined;
  /** Set if it acts between a component and its dependencies, which works with any adapter. */
  dependency?: DependencyAim | undefined;
  /** It needs processes that the run started, a broker that the run started, or on any other broker `--allow-destructive`. */
  demands?: 'processes' | 'ownBroker' | 'consent' | undefined;
  /** Set if it acts on a node of a private cluster. It is how many nodes that must have. */
  leastNodes?: number;
  /** It holds up the workload itself, so without a `for` the run could never end. */
  needsEnd?: boolean;
  /** Its `where` expression, which adapters compile before the traffic begins. */
  condition?: string | undefined;
  /** How often it is meant to fire each time that it starts, if the scenario says so. */
  planned?: number | undefined;
  /** The longest that it can hold a message up, which the run must wait out. Infinity means for as long as it lasts. */
  holdsMs?: number;
  /** How many instances of its component it may ask for. */
  mostInstances?: number;
  /** Whether the seed alone decides which events it hits. `keysAreKnown`: all keys are known before the run. */
  isReproducible?(keysAreKnown: boolean): boolean;
}

/** Thrown for options that are each valid but don't go together. The message is shown with the line of the file. */
export class OptionError extends Error {}
