import { ProtocolViolation } from '../dependency/byte-buffer.js';
import type { Run } from './run.js';
import { executed, mayCommitEarlier, type SessionTransaction } from './session-transaction.js';

/** A client may be this many commands and statements ahead of the server's answers. */
export const maxUnanswered = 500_000;

/** A command that the server will answer. */
export interface Request {
  /**
   * The form of the answer. `rows` go on until an EOF packet, and `single` is one packet. The client has not sent the
   * commands that get `status` and `hidden`, and does not see their answers.
   */
  reply: 'results' | 'prepare' | 'rows' | 'single' | 'reset' | 'login' | 'status' | 'hidden';
  runs: readonly Run[];
  /** How many of the runs have been answered. */
  answered: number;
  /** How many packets the client sent it in. The answer's sequence ids go on from there. */
  packets: number;
  asksForCursor?: boolean;
  onPrepared?: (id: number, parameterCount: number) => void;
}

export const requestFor = (reply: Request['reply'], runs: readonly Run[] = []): Request => ({
  reply,
  runs,
  answered: 0,
  packets: 1,
});

/** The requests that have been forwarded and not answered, oldest first, and what they may do to the transaction. */
export class Pipeline {
  readonly #transaction: SessionTransaction;
  #requests: Request[] = [];
  #first = 0;
  #size = 0;
  #forecast: SessionTransaction | undefined;

  constructor(transaction: SessionTransaction) {
    this.#transaction = transaction;
  }

  get head(): Request | undefined {
    return this.#requests[this.#first];
  }

  /** `forecast` is the one that has foreseen the request, if one has. */
  push(request: Request, forecast?: SessionTransaction): void {
    this.#requests.push(request);
    const mayChangeIt = request.runs.length > 0 || request.reply === 'reset' || request.reply === 'login';
    if (mayChangeIt && forecast !== this.#forecast) this.forgetForecast();
    if ((this.#size += Math.max(1, request.runs.length)) > maxUnanswered)
      throw new ProtocolViolation(`more than ${maxUnanswered} statements are waiting for an answer`);
  }

  shift(): void {
    this.#size -= Math.max(1, this.#requests[this.#first++]?.runs.length ?? 0);
    if (this.#first * 2 >= this.#requests.length)
      [this.#requests, this.#first] = [this.#requests.slice(this.#first), 0];
    const [actual, forecast] = [this.#transaction, this.#forecast];
    if (this.head || !forecast) return;
    // A forecast that came true is kept, because making one copies all the writes of the transaction.
    const hasComeTrue =
      actual.isOpen === forecast.isOpen &&
      actual.isAutocommit === forecast.isAutocommit &&
      actual.writes.length === forecast.writes.length;
    if (!hasComeTrue) this.forgetForecast();
  }

  /** The transaction as it will be if all that has been forwarded succeeds. */
  forecast(): SessionTransaction {
    if (this.#forecast) return this.#forecast;
    const forecast = this.#transaction.copy();
    for (const { reply, runs, answered } of this.#requests.slice(this.#first)) {
      if (reply === 'reset' || reply === 'login') forecast.abandon([], false);
      for (const run of runs.slice(answered)) forecast.foresee(run);
    }
    return (this.#forecast = forecast);
  }

  forgetForecast(): void {
    this.#forecast = undefined;
  }

  *unanswered(): Generator<Run> {
    for (const { runs, answered } of this.#requests.slice(this.#first)) yield* runs.slice(answered);
  }

  /** Whether a write may become durable through what has been forwarded, whichever of it fails. */
  get mayCommit(): boolean {
    const { isOpen, isAutocommit, writes: earlier } = this.#transaction;
    let [hasWrites, isSheltered, mayAutocommit] = [earlier.length > 0, isOpen, isAutocommit];
    for (const { reply, runs, answered } of this.#requests.slice(this.#first)) {
      mayAutocommit ||= reply === 'reset' || reply === 'login';
      for (const run of runs.slice(answered)) {
        const { statement, writes } = executed(run);
        hasWrites ||= writes.length > 0;
        if (hasWrites && mayCommitEarlier(statement)) return true;
        if (writes.length > 0 && mayAutocommit && !isSheltered) return true;
        mayAutocommit ||= statement.implicitCommit === 'possible';
        // Any statement may meet a deadlock, which ends the transaction and leaves the next to commit by itself.
        isSheltered = false;
      }
      isSheltered &&= reply === 'single' || reply === 'prepare' || reply === 'hidden';
    }
    return false;
  }
}
