// A fault's error must really abort the transaction. So the server is sent a request that fails, in place of the
// client's, and its error is then replaced by the one that the fault asks for.
import type { CallError } from '../../../schemas/call-errors.js';
import { message } from './messages.js';

/** The server quotes this name in its error, in any language. */
const marker = 'eventsim_injected_error';

interface ErrorFields {
  C: string;
  M: string;
  [letter: string]: string;
}

const errors: Record<CallError<'postgres'>, ErrorFields> = {
  deadlock: {
    C: '40P01',
    M: 'deadlock detected',
    H: 'See server log for query details.',
    F: 'deadlock.c',
    R: 'DeadLockReport',
  },
  serialization: {
    C: '40001',
    M: 'could not serialize access due to concurrent update',
    F: 'nodeModifyTable.c',
    R: 'ExecUpdate',
  },
};

const inFailedBlock: ErrorFields = {
  C: '25P02',
  M: 'current transaction is aborted, commands ignored until end of transaction block',
};

/** It fails when its turn comes, and not as a syntax error would, so that the statements before it run as usual. */
export const failingQuery = (statementsBefore: Buffer): Buffer =>
  message('Q', statementsBefore, `SELECT ${marker}\0`);
export const failingExecute = message('E', `${marker}\0`, Buffer.alloc(4));
export const failingCopy = message('f', `${marker}\0`);

/** Another error may come first, such as a cancellation, and that one is passed on as it is. */
export const isInjected = (error: Buffer): boolean => error.includes(marker);

export function injectedError(name: string, isInFailedBlock: boolean): Buffer {
  const fields = isInFailedBlock ? inFailedBlock : errors[name === 'serialization' ? name : 'deadlock'];
  const parts = Object.entries(fields).map(([letter, text]) => `${letter}${text}\0`);
  return message('E', 'SERROR\0VERROR\0', ...parts, '\0');
}
