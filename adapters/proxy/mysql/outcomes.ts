import type { Link, Operation } from '../dependency/protocol.js';
import { errorCodes, inconclusiveErrors } from './errors.js';
import { type Result, statusFlags } from './packets.js';
import type { Pipeline, Request } from './pipeline.js';
import type { Run } from './run.js';
import type { Session } from './session.js';
import { executed, mayCommitEarlier, type SessionTransaction } from './session-transaction.js';
import { type MysqlStatement, unread } from './statement.js';

const noStatement: MysqlStatement = { offset: 0, shape: '', actions: [] };
const unaccounted = 'the server ran more statements than were found in a query';

/** An error whose effect on the transaction is still to be worked out. */
export interface Failure {
  statement: MysqlStatement;
  code: number;
}

/** Matches the server's results to the statements that were sent, and settles their operations. */
export class Outcomes {
  readonly #link: Link;
  readonly #session: Session;
  readonly #pipeline: Pipeline;
  readonly #transaction: SessionTransaction;

  constructor(link: Link, session: Session, pipeline: Pipeline, transaction: SessionTransaction) {
    this.#link = link;
    this.#session = session;
    this.#pipeline = pipeline;
    this.#transaction = transaction;
  }

  /** Takes one result. Returns the name of the error that the client is to get in its place, if there is one. */
  succeed(request: Request, result: Result): string | undefined {
    const run = request.runs[request.answered];
    const isLast = (result.status & statusFlags.moreResults) === 0;
    const { results } = run ? executed(run).statement : noStatement;
    if ((results === 'all' && !isLast) || (results === 'untilOk' && result.isResultSet)) return undefined;
    if (run) request.answered++;
    if (run && (run.injectedError !== undefined || run.isAsExpected())) this.#finish(run, result);
    else this.#finishUnknown(run, request, result);
    this.#session.takeStatus(result.status);
    if (!isLast) return undefined;
    // The server took as one statement what was read here as several.
    this.#settleRest(request, 'unknown');
    this.#pipeline.shift();
    return request.runs.at(-1)?.injectedError;
  }

  /** Takes an error, which ends its request. Then call `conclude`, with the server's status if it is needed and can be had. */
  fail(request: Request, code: number): Failure {
    const run = request.runs[request.answered];
    let { statement } = run ? executed(run) : { statement: noStatement };
    if (statement.isUnread && code === errorCodes.unknownStatement) statement = noStatement;
    else if (run && !run.isAsExpected()) statement = unread;
    const { isOpen, isAutocommit } = this.#transaction;
    const wouldCommit = (isAutocommit && !isOpen) || mayCommitEarlier(statement);
    // A procedure keeps what it did before the statement that failed.
    if (
      run &&
      run.injectedError === undefined &&
      (statement.mayCommit || (wouldCommit && inconclusiveErrors.has(code)))
    ) {
      request.answered++;
      run.onFailure?.();
      this.#settle(run.writes, 'unknown');
      this.#settle(
        run.operations.filter(({ kind }) => kind === 'read'),
        'failed',
      );
    }
    this.#settleRest(request, 'failed');
    this.#pipeline.shift();
    this.#pipeline.forgetForecast();
    return { statement, code };
  }

  needsStatus({ statement, code }: Failure): boolean {
    return this.#transaction.needsStatusAfter(statement, code);
  }

  conclude({ statement, code }: Failure, status: number | undefined): void {
    const committed = this.#transaction.fail(statement, code, status);
    this.#pipeline.forgetForecast();
    if (status !== undefined) this.#session.takeStatus(status);
    if (committed.length > 0) this.#link.after('commit', committed);
  }

  /** A login or a reset has ended. Either rolls back, and starts the session anew. `status` is undefined if it failed. */
  restart(status: number | undefined): void {
    // A change of user that is refused may or may not have got as far as the rollback.
    this.#transaction.abandon([], status === undefined);
    this.#transaction.takeStatus(status ?? statusFlags.autocommit);
    this.#session.restart(status ?? 0);
    this.#pipeline.shift();
  }

  end(): void {
    const mayHaveCommitted = this.#pipeline.mayCommit;
    const runs = [...this.#pipeline.unanswered()];
    const failed = runs.flatMap((run) =>
      run.operations.filter(({ kind }) => kind === 'read' || run.injectedError !== undefined),
    );
    this.#settle(failed, 'failed');
    this.#transaction.abandon(
      runs.flatMap((run) => executed(run).writes),
      mayHaveCommitted,
    );
  }

  #finish(run: Run, result: Result): void {
    const { statement, writes } = executed(run);
    const isInjected = run.injectedError !== undefined;
    if (isInjected) {
      run.onFailure?.();
      this.#settle(run.operations, 'failed');
    } else {
      run.count(result, this.#session.agreement.countsFoundRows);
      this.#settle(
        run.operations.filter(({ kind }) => kind === 'read'),
        'committed',
      );
    }
    const committed = this.#transaction.succeed(statement, writes, result);
    if (!isInjected && run.operations.length > 0) this.#link.after('request', run.operations);
    if (committed.length > 0) this.#link.after('commit', committed);
  }

  /** A result whose statement is not known. A text that has only a comment, or ends with one, gets an empty result. */
  #finishUnknown(run: Run | undefined, request: Request, result: Result): void {
    if (run) {
      run.doubt();
      this.#settle(run.operations, 'unknown');
    }
    const isEmpty = !run && result.rows === 0 && !result.isResultSet;
    if (!isEmpty && (run || request.runs.length > 0)) this.#transaction.loseTrack();
    if (!isEmpty && !run && request.runs.length > 0) this.#link.unreadable(unaccounted);
    this.#transaction.succeed(noStatement, [], result);
  }

  #settleRest(request: Request, ending: 'failed' | 'unknown'): void {
    for (const run of request.runs.slice(request.answered)) {
      run.onFailure?.();
      this.#settle(run.operations, run.injectedError === undefined ? ending : 'failed');
    }
    request.answered = request.runs.length;
  }

  #settle(operations: readonly Operation[], ending: 'committed' | 'failed' | 'unknown'): void {
    if (operations.length > 0) this.#link.settle(operations, ending);
  }
}
