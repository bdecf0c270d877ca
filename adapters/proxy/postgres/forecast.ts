import type { Operation } from '../dependency/protocol.js';
import type { Transaction } from '../sql/transaction.js';
import { isBoundary, isRun, type Request, type RunRequest } from './request.js';

/** Works out what requests will commit, on the assumption that none fails unless it is known to. */
export class Forecast {
  /** The writes that will be durable, or may be. */
  readonly #atStake: Operation[] = [];
  readonly #transaction: Transaction;
  #skipsTo: 'sync' | 'end' | undefined;
  /** The server can go no further until the client has sent all the data of a COPY. */
  #awaitsData = false;

  constructor(transaction: Transaction, isSkipping: boolean, keepsWrites = false) {
    this.#skipsTo = isSkipping ? 'sync' : undefined;
    this.#transaction = transaction.copy((writes, ending) => {
      if (keepsWrites && ending !== 'rolledBack') for (const write of writes) this.#atStake.push(write);
    });
  }

  /** Whether the next statement will fail whatever it is, unless it ends the transaction. */
  get isDoomed(): boolean {
    return this.#transaction.isFailed;
  }

  /** The writes that may be durable if these requests reach the server, and the connection then ends. */
  static atStake(transaction: Transaction, isSkipping: boolean, requests: readonly Request[]): Operation[] {
    const forecast = new Forecast(transaction, isSkipping, true);
    for (const request of requests) forecast.apply(request);
    forecast.#transaction.end('rollback');
    return forecast.#atStake;
  }

  /** Returns the writes that the request will commit. */
  apply(request: Request): readonly Operation[] {
    if (this.#awaitsData) return [];
    if (this.#skipsTo) {
      if (request.type !== this.#skipsTo) return [];
      this.#skipsTo = undefined;
    } else if (request.type === 'sync' && request.during && request.during.state !== 'failed') return [];
    if (isRun(request)) return this.#run(request);
    return isBoundary(request) && !this.#transaction.isInBlock ? this.#transaction.end('commit') : [];
  }

  #run({ type, run, isResumed, isAlone }: RunRequest): readonly Operation[] {
    const transaction = this.#transaction;
    const { control, mayCommit } = run.statement;
    if (run.injectedError !== undefined || run.copy?.state === 'abandoned') {
      transaction.isFailed = true;
      this.#skipsTo = type === 'execute' ? 'sync' : 'end';
      return [];
    }
    if (control) return transaction.apply(control);
    if (isResumed || transaction.isFailed) return [];
    if (mayCommit && isAlone && !transaction.isInBlock) transaction.addProcedure(run.writes);
    else transaction.add(run.writes);
    this.#awaitsData = run.copy?.state === 'sending';
    return [];
  }
}

/**
 * An error may make the server skip a BEGIN or a ROLLBACK, and go on after the next boundary in another state than the
 * forecast has. And a statement that could not be read may be a COMMIT.
 */
export function isUnpredictable(requests: readonly Request[]): boolean {
  const control = requests.findIndex((request) => isRun(request) && request.run.statement.control);
  const boundary = requests.findIndex((request, index) => index > control && isBoundary(request));
  if (control >= 0 && boundary >= 0 && boundary < requests.length - 1) return true;
  return requests.some((request) =>
    isRun(request) ? request.run.statement.isUnread : request.type === 'end' && request.isUnread,
  );
}
