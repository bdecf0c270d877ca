import { type Statement, unreadStatement } from '../sql/statement.js';

/**
 * What the server's count of affected rows means for a write.
 *
 * - `replace` and `onDuplicate` count a row that was there already twice.
 * - `keepDuplicate` is an ON DUPLICATE KEY UPDATE that changes nothing, such as `id = id`.
 * - `update` may count rows that it found and left as they were.
 */
export type Counting = 'replace' | 'onDuplicate' | 'keepDuplicate' | 'update';

/** Here `offset` is just after the semicolon before it, and `mayCommit` holds inside a transaction too. */
export interface MysqlStatement extends Statement {
  /** Whether it commits the open transaction without saying so. For `possible`, the server's status tells afterwards. */
  implicitCommit?: 'certain' | 'possible';
  setsAutocommit?: boolean | undefined;
  /** Whether the character set that it chooses for the session is UTF-8. */
  setsUtf8?: boolean | undefined;
  /** A statement has one result, except that a CALL's go on until an OK packet, and a block takes all that are left. */
  results?: 'untilOk' | 'all';
  counting?: Counting | undefined;
  ignoresErrors?: boolean;
  parameterCount?: number;
  /** The text that PREPARE gives a name to, or that EXECUTE IMMEDIATE runs. It is undefined if it is an expression. */
  dynamic?: { name: string | undefined; text: string | undefined };
}

/** It stands for a whole text, which may hold any number of statements. */
export const unread: MysqlStatement = { ...unreadStatement, mayCommit: true, results: 'all' };

export type Meaning = Omit<MysqlStatement, 'offset' | 'shape'>;
