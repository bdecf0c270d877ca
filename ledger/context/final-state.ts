import type { DependencyTarget } from '../../base/targets.js';
import type { Route } from '../../rabbitmq/model/topology.js';
import type { Store } from './store.js';

/** What the scenario says about one entry of `endsAt`, and what its store held at the end. */
export interface EndState {
  store: Store | undefined;
  /** Other ends have the same store, so a key in it may have been written by one of them. */
  isShared: boolean;
  /** How many parts of this event must get there, if the scenario says. */
  partsOf: (key: string) => number | undefined;
}

/**
 * The messages of one sender on one route in which the scenario's `key` found no value, or the key of no known event.
 */
export interface UnmatchedRoute extends Route {
  component: string;
  /** How many of them had no key at all. */
  keyless: number;
  /** Another field of these messages in which the adapter did find the keys of events. */
  field: string | undefined;
}

/**
 * What is known only once a run has finished. A judgement of a running system has none of this, and has to trust acks.
 */
export interface FinalState {
  /** One for each entry of `endsAt`, in the same order. */
  ends: readonly EndState[];
  /** The keys that `lifecycle.accepted` printed. */
  accepted: ReadonlySet<string> | undefined;
  /** Those of them that may or may not have been stored, as when the link broke during their commit. */
  unsureAccepted: ReadonlySet<string>;
  /** What `accepted` and `effects` name in dependencies, each with the components whose `effects` it is. */
  writtenTargets: readonly (DependencyTarget & { ends: readonly string[] })[];
  /** The components that have `adapter: none`. */
  unobserved: readonly string[];
  /** The components for which the scenario states `acks: late`. */
  lateAckers: readonly string[];
  /** The components that make up their own events, and so have no caller to tell of a failure. */
  producers: readonly string[];
  /**
   * The incarnations that exited during the run, with any exit code. A job that finished its work is not among them.
   */
  exited: ReadonlySet<string>;
  /** The events were sent one at a time, and the proxy gave each message the key of its sender's last delivery. */
  isOneAtATime: boolean;
  unmatched: readonly UnmatchedRoute[];
  /** The run's own Tool, proxy or detector failed, which may itself have lost events. */
  hasInstrumentFailed: boolean;
}
