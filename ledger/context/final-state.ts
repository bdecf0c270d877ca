import type { Route } from '../../rabbitmq/model/topology.js';
import type { Store } from './store.js';

/** What the scenario says about one entry of `endsAt`, and what its store held at the end. */
export interface EndState {
  store: Store | undefined;
  /** Other ends have the same store, so a key in it may be theirs. */
  isShared: boolean;
  /** How many parts of this event must get there, if the scenario says. */
  partsOf: (key: string) => number | undefined;
}

/** Messages of one sender on one route, in which the scenario's key found nothing or an unknown value. */
export interface UnmatchedRoute extends Route {
  component: string;
  /** How many of them had no key at all. */
  keyless: number;
  /** The field in which the adapter found the keys of other messages. */
  field: string | undefined;
}

/** What only a finished run knows. A judgement in passing has none of this, and takes acks at their word. */
export interface FinalState {
  /** In the order of `endsAt`. */
  ends: readonly EndState[];
  /** The keys that `lifecycle.accepted` printed. */
  accepted: ReadonlySet<string> | undefined;
  /** The components for which the scenario states `acks: late`. */
  lateAckers: readonly string[];
  /** The components that make up their own events, and so have no caller to tell of a failure. */
  producers: readonly string[];
  /** The incarnations that exited during the run, with any exit code. A job that was done is not among them. */
  exited: ReadonlySet<string>;
  unmatched: readonly UnmatchedRoute[];
  /** One of the run's own instruments failed, which may itself have lost events. */
  hasInstrumentFailed: boolean;
}
