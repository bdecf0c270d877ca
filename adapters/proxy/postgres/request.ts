import type { Change } from './names.js';
import type { Run } from './run.js';

/** Something that the server will answer, unless an error makes it skip ahead. */
export type Request = { bytes: number } & (
  | { type: 'parse' | 'bind' | 'close'; change: Change }
  /** `statement` is undefined for a portal. */
  | { type: 'describe'; statement: string | undefined }
  | RunRequest
  /** The server ignores a Sync that comes while it takes the data of a COPY, which is given here. */
  | { type: 'sync'; during: Run | undefined }
  /** The end of a simple query or a function call. Like a Sync, it commits and is answered by ReadyForQuery. */
  | { type: 'end'; isUnread?: boolean | undefined }
);

export interface RunRequest {
  /** An `execute` is of the extended protocol, and a `statement` is a part of a simple query. */
  type: 'execute' | 'statement';
  run: Run;
  /** Whether it fetches more from a portal that has been run before. */
  isResumed?: boolean;
  /** The most rows that an Execute asks for, or 0 for all. */
  rowLimit?: number;
  /** A procedure may commit by itself only if it is not one of several statements in a query. */
  isAlone: boolean;
  change?: Change | undefined;
  /** Asked when it is answered: whether the names that it used did stand for what they were expected to. */
  isAsExpected?: (() => boolean) | undefined;
}

export const isRun = (request: Request | undefined): request is Request & RunRequest =>
  request?.type === 'execute' || request?.type === 'statement';

export const isBoundary = (request: Request | undefined): boolean =>
  request?.type === 'sync' || request?.type === 'end';
