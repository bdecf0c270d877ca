import type { Link, Operation } from '../dependency/protocol.js';
import type { Control } from './statement.js';

/** When a transaction has more writes than this, those so far are settled as `unknown`. */
export const maxPendingWrites = 100_000;
/** Beyond this, the older half is forgotten. A rollback to one of those makes the writes so far `unknown`. */
export const maxSavepoints = 10_000;

/**
 * The writes of one connection that are not durable yet. It is told what the server did, and settles each write when its
 * fate is known. Outside a transaction block, writes wait here too, until the protocol says that they were committed.
 */
export class Transaction {
  isInBlock = false;
  /** An error has doomed it, so that a COMMIT would roll it back. */
  isFailed = false;
  readonly #settle: Link['settle'];
  #writes: Operation[] = [];
  /** Each with the number of writes that came before it. */
  #savepoints: { name: string; writes: number }[] = [];
  #mayHaveCommitted = false;

  constructor(settle: Link['settle']) {
    this.#settle = settle;
  }

  get writes(): readonly Operation[] {
    return this.#writes;
  }

  /** A copy on which to try out what requests will do. */
  copy(settle: Link['settle']): Transaction {
    const copy = new Transaction(settle);
    copy.isInBlock = this.isInBlock;
    copy.isFailed = this.isFailed;
    copy.#writes = [...this.#writes];
    copy.#savepoints = [...this.#savepoints];
    copy.#mayHaveCommitted = this.#mayHaveCommitted;
    return copy;
  }

  add(writes: readonly Operation[]): void {
    if (this.#writes.length >= maxPendingWrites) this.loseTrack();
    for (const write of writes) this.#writes.push(write);
  }

  /** Adds a procedure that was free to commit or roll back by itself, both its own writes and those before it. */
  addProcedure(writes: readonly Operation[]): void {
    this.loseTrack();
    this.add(writes);
    this.#mayHaveCommitted = true;
  }

  /** Carries out a statement that succeeded. Returns the writes that it committed. */
  apply(control: Control): readonly Operation[] {
    switch (control.type) {
      case 'begin':
        this.isInBlock = true;
        return [];
      case 'commit':
      case 'rollback': {
        const committed = this.end(control.type);
        this.isInBlock = control.chains;
        return committed;
      }
      case 'prepareTransaction':
        // Any connection may commit it later, or none.
        if (!this.isFailed) this.loseTrack();
        return this.end('rollback');
      default:
        this.#applyToSavepoint(control.type, control.name);
        return [];
    }
  }

  /** Returns the writes that were committed. */
  end(how: 'commit' | 'rollback'): readonly Operation[] {
    const writes = this.#writes;
    const commits = how === 'commit' && !this.isFailed;
    const ending = commits ? 'committed' : this.#mayHaveCommitted ? 'unknown' : 'rolledBack';
    this.#writes = [];
    this.#savepoints = [];
    this.isInBlock = this.isFailed = this.#mayHaveCommitted = false;
    if (writes.length > 0) this.#settle(writes, ending);
    return commits ? writes : [];
  }

  /** Lets go of the writes, which the caller has settled itself. */
  forget(): void {
    this.#writes = [];
    this.#savepoints = [];
  }

  /** Settles the writes so far as `unknown`. The transaction goes on. */
  loseTrack(): void {
    if (this.#writes.length === 0) return;
    this.#settle(this.#writes.splice(0), 'unknown');
    this.#savepoints = this.#savepoints.map(({ name }) => ({ name, writes: 0 }));
  }

  #applyToSavepoint(type: 'savepoint' | 'release' | 'rollbackTo', name: string | undefined): void {
    const savepoints = this.#savepoints;
    if (type === 'savepoint' && name !== undefined) {
      if (savepoints.length >= maxSavepoints) savepoints.splice(0, maxSavepoints / 2);
      savepoints.push({ name, writes: this.#writes.length });
      return;
    }
    // Of several with one name, the latest counts. After one that is not known, none of the known ones can be trusted.
    const index = savepoints.findLastIndex((savepoint) => savepoint.name === name);
    const found = savepoints[index];
    savepoints.length = found && type === 'rollbackTo' ? index + 1 : Math.max(0, index);
    if (type !== 'rollbackTo') return;
    this.isFailed = false;
    if (!found) this.loseTrack();
    else if (found.writes < this.#writes.length)
      this.#settle(this.#writes.splice(found.writes), 'rolledBack');
  }
}
