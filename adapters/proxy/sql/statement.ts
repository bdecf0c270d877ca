// What reading a statement gives. It depends on the text alone, so it can be kept and used for every run.
import type { OperationKind } from '../../../schemas/call.js';

/** A literal's value, or a parameter's index from 0. */
export type Source = string | number;

/** A place in a statement where a value stands. */
export interface Slot {
  column: string;
  source: Source;
  /** Which row of a VALUES list it is in. Without this, it belongs to every row. */
  row: number | undefined;
  /** The value is an array, whose elements are alternatives, as in `= ANY($1)`, or one for each row, as in `unnest($1)`. */
  spread: 'list' | 'rows' | undefined;
}

/** What a statement does to one target. Each run of the statement makes an operation of it. */
export interface Action {
  kind: OperationKind;
  verb: string;
  target: string;
  slots: readonly Slot[];
  /** Set if it offers rows to its target, to the least number of them. Otherwise all its values are one row. */
  rows?: number;
  /** If the statement succeeds, all those rows were written. */
  isUnconditional?: boolean;
  /** Whether the server's answer counts its rows, or counts those of another part of the statement. */
  count?: 'own' | 'hidden';
  /** A second run with the same values changes nothing more. */
  isIdempotent?: boolean;
  /** It writes values that the statement does not show. */
  isPartlyUnread?: boolean;
}

export type Control =
  | { type: 'begin' | 'prepareTransaction' }
  | { type: 'commit' | 'rollback'; chains: boolean }
  /** The name is undefined if the statement could not be read. */
  | { type: 'savepoint' | 'release' | 'rollbackTo'; name: string | undefined };

/** How the data of a COPY FROM STDIN is laid out. */
export interface CopyFormat {
  format: 'text' | 'csv' | 'binary';
  columns: readonly string[];
  delimiter: string;
  nullText: string;
  quote: string;
  escape: string;
  hasHeader: boolean;
}

export interface Statement {
  /** Where it starts in the text that it came in. */
  offset: number;
  shape: string;
  actions: readonly Action[];
  control?: Control;
  copyIn?: CopyFormat;
  /** It runs a procedure, which may commit by itself if it is outside a transaction block. */
  mayCommit?: boolean;
  /** Its text is not known, so it may be anything, even a COMMIT. */
  isUnread?: boolean;
  prepares?: { name: string; statement: Statement };
  /** An argument is undefined if it is an expression that only the server can work out. */
  executes?: { name: string; sources: readonly (Source | null | undefined)[] };
  /** Without a name, it deallocates all. */
  deallocates?: { name: string | undefined };
}

/** The action of a statement that may write, when nothing more is known. */
export const unknownAction: Action = { kind: 'function', verb: 'SQL', target: '', slots: [] };

export const unreadStatement: Statement = {
  offset: 0,
  shape: '',
  actions: [{ ...unknownAction, isPartlyUnread: true }],
  isUnread: true,
};

export const mayWrite = ({ actions }: Statement): boolean => actions.some(({ kind }) => kind !== 'read');
