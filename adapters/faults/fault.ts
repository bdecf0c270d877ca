import type { Step } from '../../schemas/generated.js';

/** What an adapter lets a fault do, once the step that it hit has been observed. */
export interface FaultPort {
  /** Has the broker forget a withheld message, as if it had been handled. */
  release(): void;
  /** Lets what was sent so far reach the broker, holds all that follows, and kills the process. */
  die(): void;
}

export interface Fault {
  /** Whether the message is kept from the broker (on publish) or from the application (on delivery). */
  withholds(step: Step): boolean;
  apply(port: FaultPort): void;
}
