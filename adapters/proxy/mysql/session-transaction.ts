import type { Link, Operation } from '../dependency/protocol.js';
import { Transaction } from '../sql/transaction.js';
import { errorCodes, inconclusiveErrors, injectedError, statementErrors } from './errors.js';
import { type Result, statusFlags } from './packets.js';
import type { Run } from './run.js';
import type { MysqlStatement } from './statement.js';

const rollback: MysqlStatement = {
  offset: 0,
  shape: '',
  actions: [],
  control: { type: 'rollback', chains: false },
};
const nothing: MysqlStatement = { offset: 0, shape: '', actions: [] };

/** What the server runs for a run, which is a stand-in if an error was injected. */
export function executed({ statement, writes, injectedError: name }: Run): Pick<Run, 'statement' | 'writes'> {
  if (name === undefined) return { statement, writes };
  return { statement: injectedError(name).code === errorCodes.deadlock ? rollback : nothing, writes: [] };
}

/** Whether a statement may make the writes before it durable. */
export const mayCommitEarlier = ({ control, implicitCommit, mayCommit }: MysqlStatement): boolean =>
  mayCommit === true ||
  implicitCommit !== undefined ||
  ['begin', 'commit', 'prepareTransaction'].includes(control?.type ?? '');

/**
 * Applies MySQL's rules to the writes of one connection that are not durable yet.
 *
 * Each answer but an error has a status, which says whether a transaction is open. When none is, the statement tells how
 * it ended: a write in autocommit mode, a COMMIT or a CREATE TABLE has committed it, and a ROLLBACK has undone it. If a
 * transaction ends with a statement that does neither, its writes are `unknown`.
 */
export class SessionTransaction {
  isAutocommit = true;
  readonly #transaction: Transaction;

  constructor(settle: Link['settle'], transaction = new Transaction(settle)) {
    this.#transaction = transaction;
  }

  get isOpen(): boolean {
    return this.#transaction.isInBlock;
  }

  get writes(): readonly Operation[] {
    return this.#transaction.writes;
  }

  /** A copy on which to `foresee` statements. It settles nothing. */
  copy(): SessionTransaction {
    const ignore = (): void => {};
    const copy = new SessionTransaction(ignore, this.#transaction.copy(ignore));
    copy.isAutocommit = this.isAutocommit;
    return copy;
  }

  /** Carries out a run as if it had succeeded. Returns the writes that it would commit. */
  foresee(run: Run): readonly Operation[] {
    const { statement, writes } = executed(run);
    const { control, implicitCommit, setsAutocommit = this.isAutocommit } = statement;
    let isOpen = this.isOpen || (!setsAutocommit && writes.length > 0);
    if (implicitCommit === 'certain' || (setsAutocommit && !this.isAutocommit)) isOpen = false;
    if (control?.type === 'begin') isOpen = true;
    if (control?.type === 'commit' || control?.type === 'rollback') isOpen = control.chains;
    const status = (isOpen ? statusFlags.inTransaction : 0) | (setsAutocommit ? statusFlags.autocommit : 0);
    return this.succeed(statement, writes, { status, warnings: 0 });
  }

  /** Returns the writes that were committed. */
  succeed(
    { control, implicitCommit, mayCommit }: MysqlStatement,
    writes: readonly Operation[],
    { status, warnings }: Pick<Result, 'status' | 'warnings'>,
  ): readonly Operation[] {
    const transaction = this.#transaction;
    const isOpen = (status & statusFlags.inTransaction) !== 0;
    let committed: readonly Operation[] = [];
    // The warning says that a table without transactions keeps its changes, and not which table that is.
    if (warnings > 0 && (control?.type === 'rollback' || control?.type === 'rollbackTo'))
      transaction.loseTrack();
    if (control)
      committed = control.type === 'begin' ? transaction.end('commit') : transaction.apply(control);
    if (!isOpen && !implicitCommit) transaction.loseTrack();
    if (mayCommit) transaction.addProcedure(writes);
    else transaction.add(writes);
    // With autocommit off, a savepoint may be set before the status shows a transaction, and it must be kept.
    if (implicitCommit === 'certain' || (!isOpen && this.writes.length > 0))
      committed = transaction.end('commit');
    this.takeStatus(status);
    return committed;
  }

  /** Whether an error leaves a doubt that the server's status would clear up. */
  needsStatusAfter(statement: MysqlStatement, code: number): boolean {
    if (statement.mayCommit || statement.setsAutocommit !== undefined) return true;
    return this.isOpen && (mayCommitEarlier(statement) || !statementErrors.has(code));
  }

  /** `status` is the server's after the error, if it could be asked. Returns the writes that were committed. */
  fail(statement: MysqlStatement, code: number, status: number | undefined): readonly Operation[] {
    if (!this.needsStatusAfter(statement, code)) return [];
    const transaction = this.#transaction;
    const isOver =
      status === undefined ? code === errorCodes.deadlock : (status & statusFlags.inTransaction) === 0;
    const isOfLocks = code === errorCodes.deadlock || code === errorCodes.lockTimeout;
    let committed: readonly Operation[] = [];
    if (statement.mayCommit) transaction.loseTrack();
    else if (statement.implicitCommit === 'certain' && code !== errorCodes.syntax) {
      // The commit comes first, so it stands although the statement then failed, unless the error is the commit's own.
      if (isOver && !isOfLocks && !inconclusiveErrors.has(code)) committed = transaction.end('commit');
      else transaction.loseTrack();
    } else if (!isOver) {
      if (status === undefined) transaction.loseTrack();
    } else if (!mayCommitEarlier(statement) || (statement.control && code === errorCodes.deadlock))
      transaction.end('rollback');
    else transaction.loseTrack();
    // Without a status, assume the state in which the next write is durable at once.
    const isAutocommit = this.isAutocommit || mayCommitEarlier(statement);
    this.takeStatus(status ?? (isAutocommit ? statusFlags.autocommit : 0));
    return committed;
  }

  takeStatus(status: number): void {
    this.#transaction.isInBlock = (status & statusFlags.inTransaction) !== 0;
    this.isAutocommit = (status & statusFlags.autocommit) !== 0;
  }

  /** Adds writes whose statement got no answer, and settles all as the end of the session leaves them. */
  abandon(unanswered: readonly Operation[], mayHaveCommitted: boolean): void {
    this.#transaction.add(unanswered);
    if (mayHaveCommitted) this.#transaction.loseTrack();
    this.#transaction.end('rollback');
  }

  loseTrack(): void {
    this.#transaction.loseTrack();
  }
}
