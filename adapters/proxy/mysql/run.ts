import type { Link, Operation } from '../dependency/protocol.js';
import { Execution, type Value } from '../sql/execution.js';
import type { Dialect } from '../sql/dialect.js';
import type { Action } from '../sql/statement.js';
import type { Result } from './packets.js';
import { changedRowsOf } from './row-counts.js';
import type { MysqlStatement } from './statement.js';

/** A bulk has one count for all its rows of parameters, so it is read as one statement that lists them all. */
export function repeated(statement: MysqlStatement, times: number, parameterCount: number): MysqlStatement {
  const actions = statement.actions.map((action): Action => {
    const rows = action.rows ?? 1;
    const slots = Array.from({ length: times }, (_, turn) =>
      action.slots.map((slot) => ({
        ...slot,
        source: typeof slot.source === 'number' ? turn * parameterCount + slot.source : slot.source,
        row: turn * rows + Math.min(slot.row ?? 0, rows - 1),
      })),
    );
    return { ...action, slots: slots.flat(), rows: times * rows };
  });
  return { ...statement, actions };
}

/** One run of one statement, from when the client sends it until the server has answered. */
export class Run {
  readonly statement: MysqlStatement;
  readonly operations: readonly Operation[];
  readonly writes: readonly Operation[];
  /** Set if an error is to take its place. The server then runs a stand-in. */
  injectedError: string | undefined;
  /** Asked when the server gets to it. False if the server may have run something else than was read here. */
  isAsExpected: () => boolean = () => true;
  /** Called if it fails or is never reached. */
  onFailure: (() => void) | undefined;
  readonly #execution: Execution;

  constructor(link: Link, statement: MysqlStatement, parameters: readonly Value[], dialect: Dialect) {
    this.statement = statement;
    this.#execution = new Execution(link, statement, parameters, dialect);
    this.operations = this.#execution.operations;
    this.writes = this.operations.filter(({ kind }) => kind !== 'read');
  }

  doubt(): void {
    this.#execution.doubt();
  }

  count(result: Result, countsFoundRows: boolean): void {
    const [counted] = this.operations;
    if (!counted || this.#execution.countedVerb === undefined) return;
    const changedRows = changedRowsOf(this.statement, result, countsFoundRows);
    if (changedRows === undefined) counted.isPartlyUnread = true;
    else this.#execution.count(changedRows);
  }
}
