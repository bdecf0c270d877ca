import type { Field, Link, Operation } from '../dependency/protocol.js';
import type { Dialect } from './dialect.js';
import type { Action, Statement } from './statement.js';

/** A parameter as text, or the elements of an array. It is undefined if it could not be read. */
export type Value = string | null | undefined | readonly (string | null)[];

/** Values that belong to every row are repeated in each, and this bounds the copies. */
const maxSharedFields = 4_000_000;

interface Values {
  shared: Field[];
  byRow: (Field[] | undefined)[];
  /** Every value in the order of the slots, with the nulls. */
  all: Value[];
}

function valuesOf(action: Action, parameters: readonly Value[], dialect: Dialect): Values {
  const values: Values = { shared: [], byRow: [], all: [] };
  function add(column: string, text: string | null, row: number | undefined): void {
    const fields =
      row === undefined || action.rows === undefined ? values.shared : (values.byRow[row] ??= []);
    if (text !== null) fields.push([column, dialect.plainText(text)]);
  }
  for (const { column, source, row, spread } of action.slots) {
    const given = typeof source === 'string' ? source : parameters[source];
    const value = spread && typeof given === 'string' ? (dialect.elementsOf(given) ?? given) : given;
    values.all.push(value);
    if (typeof value === 'string') add(column, value, row);
    else value?.forEach((element, index) => add(column, element, spread === 'rows' ? index : row));
  }
  return values;
}

/** The operations of one run of a statement, and what the server's count of rows means for each. */
export class Execution {
  readonly operations: Operation[] = [];
  /** The operation whose rows the answer counts, and how many rows it was given. */
  #counted: { action: Action; operation: Operation; rows: number } | undefined;

  constructor(
    link: Pick<Link, 'operation'>,
    statement: Statement,
    parameters: readonly Value[],
    dialect: Dialect,
  ) {
    for (const action of statement.actions) {
      const { shared, byRow, all } = valuesOf(action, parameters, dialect);
      const rows = action.rows === undefined ? Math.min(1, all.length) : Math.max(action.rows, byRow.length);
      const isTooWide = rows * shared.length > maxSharedFields;
      const isUnread = action.isPartlyUnread === true || isTooWide || all.includes(undefined);
      const { kind, verb, target } = action;
      const idempotencyKey = action.isIdempotent && !isUnread ? JSON.stringify(all) : undefined;
      const operation = link.operation({ kind, verb, target, shape: statement.shape, idempotencyKey });
      for (let row = 0; row < rows; row++) {
        const own = byRow[row] ?? [];
        operation.addRow(
          isTooWide || shared.length === 0 ? own : own.length > 0 ? own.concat(shared) : shared,
        );
      }
      if (isUnread || (action.count === 'hidden' && !action.isUnconditional)) operation.isPartlyUnread = true;
      else if (action.count === 'hidden') operation.changedRows = rows;
      if (action.count === 'own') this.#counted = { action, operation, rows };
      this.operations.push(operation);
    }
  }

  /** The verb of the write whose rows the answer will count, if there is one. */
  get countedVerb(): string | undefined {
    return this.#counted?.action.verb;
  }

  /** Adds a row that is sent after the statement, as those of a COPY are. */
  addRow(fields: readonly Field[]): void {
    if (!this.#counted) return;
    this.#counted.rows++;
    this.#counted.operation.addRow(fields);
  }

  /** Says that some values were missed, or may have been read wrongly. */
  doubt(): void {
    for (const operation of this.operations) operation.isPartlyUnread = true;
  }

  /** Takes the server's count of changed rows. If it is not final, it is the least that they can be. */
  count(changedRows: number, isFinal = true): void {
    if (!this.#counted) return;
    const { action, operation, rows } = this.#counted;
    const changed = !isFinal && action.isUnconditional ? rows : changedRows;
    // More rows than were offered came from a table. Fewer, with no condition, were sent elsewhere by a trigger or a rule.
    const isDiverted = action.isUnconditional === true && changed < rows;
    const isUnexplained = action.rows !== undefined && changed > rows;
    operation.changedRows = isDiverted ? undefined : changed;
    operation.isPartlyUnread ||= isDiverted || isUnexplained;
  }
}
