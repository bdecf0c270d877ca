// What the server's errors say about a transaction, and how an error is injected.
import type { CallError } from '../../../schemas/call-errors.js';
import { marks, packet } from './packets.js';

export const errorCodes = {
  syntax: 1064,
  lockTimeout: 1205,
  deadlock: 1213,
  unknownStatement: 1243,
  progress: 0xffff,
};

/** The everyday errors that undo only their statement: bad syntax, names and values, and broken constraints. */
export const statementErrors: ReadonlySet<number> = new Set([
  1048, 1054, 1062, 1064, 1136, 1142, 1146, 1243, 1264, 1265, 1292, 1305, 1364, 1366, 1406, 1451, 1452, 1586,
  3819, 4025,
]);

/** A shutdown, a broken or killed connection, or a failure inside the commit. The write may be durable all the same. */
export const inconclusiveErrors: ReadonlySet<number> = new Set([
  1026, 1053, 1105, 1152, 1158, 1159, 1160, 1161, 1180, 1184, 1598, 1927, 2006, 2013, 3100, 3101, 3169,
]);

interface InjectedError {
  code: number;
  state: string;
  message: string;
  /** What the server runs in the statement's place, so that its transaction ends up as the real error would leave it. */
  standIn: string;
}

const injectedErrors: Record<CallError<'mysql'>, InjectedError> = {
  deadlock: {
    code: errorCodes.deadlock,
    state: '40001',
    message: 'Deadlock found when trying to get lock; try restarting transaction',
    // A plain ROLLBACK would obey the session's completion_type.
    standIn: 'ROLLBACK AND NO CHAIN NO RELEASE',
  },
  lockTimeout: {
    code: errorCodes.lockTimeout,
    state: 'HY000',
    message: 'Lock wait timeout exceeded; try restarting transaction',
    standIn: 'DO 0',
  },
};

export const injectedError = (name: string): InjectedError =>
  name === 'lockTimeout' ? injectedErrors.lockTimeout : injectedErrors.deadlock;

export const errorPacket = (sequence: number, { code, state, message }: InjectedError): Buffer =>
  packet(sequence, Buffer.from([marks.error, code & 0xff, code >> 8]), Buffer.from(`#${state}${message}`));
