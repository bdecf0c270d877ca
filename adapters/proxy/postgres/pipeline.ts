import type { Link, Operation } from '../dependency/protocol.js';
import { Transaction } from '../sql/transaction.js';
import { Forecast, isUnpredictable } from './forecast.js';
import { isRun, type Request } from './request.js';
import type { Run } from './run.js';

/** With more than this sent and not answered, the connection is no longer followed. */
export const maxPendingRequests = 200_000;
const maxPendingBytes = 256 * 1024 * 1024;

/**
 * The requests that have been forwarded and not answered, and the transaction as the answers so far have left it.
 *
 * Only answers settle a write. But a fault must be asked before a commit is forwarded, when the writes that it covers may
 * not have been answered yet. For that, a `Forecast` runs ahead of the answers. It is thrown away whenever one surprises it.
 */
export class Pipeline {
  readonly transaction: Transaction;
  /** False once requests and answers can no longer be matched. The bytes then pass unread. */
  isFollowed = true;
  readonly #link: Link;
  /** The first one stands for the login, which ends with a ReadyForQuery too. */
  #requests: (Request | undefined)[] = [{ type: 'end', bytes: 0 }];
  #first = 0;
  #bytes = 0;
  /** After an error in the extended protocol, the server skips all up to a Sync. After a fatal one, it is gone. */
  #skipsTo: 'sync' | 'end' | 'close' | undefined;
  #forecast: Forecast | undefined;
  /** A COMMIT that fails may or may not end the block, and only the next ReadyForQuery says which. */
  #hasCommitFailed = false;

  constructor(link: Link) {
    this.#link = link;
    this.transaction = new Transaction((operations, ending) => link.settle(operations, ending));
  }

  get next(): Request | undefined {
    return this.#requests[this.#first];
  }

  get pending(): Request[] {
    return this.#requests.slice(this.#first).filter((request) => request !== undefined);
  }

  get awaitsOutcome(): boolean {
    // With a deep pipeline, working it out for each answer would take longer than waiting for a few more.
    return (
      this.#requests.length - this.#first > 1000 || (this.next !== undefined && this.#atStake().length > 0)
    );
  }

  /** The forecast after all that has been pushed. Apply the next requests to it before they are pushed, or forget it. */
  forecast(): Forecast {
    if (this.#forecast) return this.#forecast;
    const forecast = (this.#forecast = new Forecast(this.transaction, this.#skipsTo === 'sync'));
    for (const request of this.pending) forecast.apply(request);
    return forecast;
  }

  forgetForecast(): void {
    this.#forecast = undefined;
  }

  /** The writes of each commit that the requests after a run will make. */
  commitsAfter(run: Run): (readonly Operation[])[] {
    const forecast = new Forecast(this.transaction, this.#skipsTo === 'sync');
    const pending = this.pending;
    const commits = pending.map((request) => forecast.apply(request));
    const index = pending.findIndex((request) => isRun(request) && request.run === run);
    return index < 0 ? [] : commits.slice(index).filter((writes) => writes.length > 0);
  }

  push(request: Request): void {
    this.#requests.push(request);
    this.#bytes += request.bytes;
    if (this.#skipsTo) this.#skip();
    if (!this.isFollowed) this.end();
    else if (this.#requests.length - this.#first > maxPendingRequests || this.#bytes > maxPendingBytes)
      this.abandon('the client sent more requests ahead of their answers than the proxy keeps track of');
  }

  shift(): void {
    this.#bytes -= this.next?.bytes ?? 0;
    this.#requests[this.#first++] = undefined;
    if (this.#first * 2 < this.#requests.length) return;
    this.#requests = this.#requests.slice(this.#first);
    this.#first = 0;
  }

  /** Takes out the Syncs that the server ignores because a COPY has begun. Returns how many there were. */
  dropSyncsDuring(copy: Run): number {
    const pending = this.pending;
    const kept = pending.filter((request) => request.type !== 'sync' || request.during !== copy);
    [this.#requests, this.#first] = [kept, 0];
    return pending.length - kept.length;
  }

  /** The next request has failed. It fails the transaction, and the requests that the server will skip fail with it. */
  fail(skipsTo: 'sync' | 'end' | 'close' | undefined): void {
    const control = isRun(this.next) ? this.next.run.statement.control?.type : undefined;
    this.#hasCommitFailed ||= control === 'commit' || control === 'prepareTransaction';
    this.transaction.isFailed = true;
    this.#skipsTo = skipsTo;
    this.#forecast = undefined;
    if (skipsTo) this.#skip();
  }

  /** The server is ready for a query, and says whether it is idle, in a transaction block, or in a failed one. */
  ready(status: string): readonly Operation[] {
    const { transaction } = this;
    const [isInBlock, isFailed] = [status !== 'I', status === 'E'];
    if (transaction.isFailed || isFailed || transaction.isInBlock !== isInBlock) this.#forecast = undefined;
    this.#skipsTo = undefined;
    this.#hasCommitFailed = false;
    // No answer has said how the block ended.
    if (!isInBlock && transaction.isInBlock && !transaction.isFailed) transaction.loseTrack();
    const committed = isInBlock ? [] : transaction.end('commit');
    transaction.isInBlock = isInBlock;
    transaction.isFailed = isFailed;
    return committed;
  }

  abandon(reason: string): void {
    this.isFollowed = false;
    this.#link.unreadable(reason);
    this.end();
  }

  /** Settles all that is left. */
  end(): void {
    const runs = this.pending.flatMap((request) =>
      isRun(request) && request.run.state === 'sent' ? [request.run] : [],
    );
    const left = [...this.transaction.writes, ...[...new Set(runs)].flatMap((run) => run.operations)];
    const atStake = new Set(this.isFollowed ? this.#atStake() : left);
    const unknown = left.filter((operation) => atStake.has(operation));
    const undone = left.filter((operation) => !atStake.has(operation));
    [this.#requests, this.#first] = [[], 0];
    this.transaction.forget();
    if (undone.length > 0) this.#link.settle(undone, 'rolledBack');
    if (unknown.length > 0) this.#link.settle(unknown, 'unknown');
  }

  /** The writes that may become durable although the client sends nothing more. */
  #atStake(): Operation[] {
    const { transaction, pending } = this;
    if (!isUnpredictable(pending) && !(this.#hasCommitFailed && pending.length > 1))
      return Forecast.atStake(transaction, this.#skipsTo === 'sync', pending);
    return [
      ...transaction.writes,
      ...pending.flatMap((request) => (isRun(request) ? request.run.writes : [])),
    ];
  }

  #skip(): void {
    for (let request = this.next; request; request = this.next) {
      if (request.type === this.#skipsTo) return void (this.#skipsTo = undefined);
      this.shift();
      if ('change' in request) request.change?.(false);
      if (!isRun(request) || request.run.state !== 'sent') continue;
      request.run.state = 'failed';
      const { operations } = request.run.execution();
      if (operations.length > 0) this.#link.settle(operations, 'failed');
    }
  }
}
