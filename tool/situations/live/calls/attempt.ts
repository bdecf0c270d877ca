import type { DetectedSituation } from '../../event.js';

/** Why an attempt failed. The reason is logged, so it never quotes a URL, a header or an answer. */
export interface Failure {
  reason: string;
  /** Another attempt would fail in the same way. */
  isFinal: boolean;
}

/** Calls a webhook or a command once, and resolves to undefined if that succeeded. It ends soon after `signal` aborts. */
export type Attempt = (situation: DetectedSituation, signal: AbortSignal) => Promise<Failure | undefined>;
