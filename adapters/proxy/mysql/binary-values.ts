// The values of parameters in the binary protocol, as the text that the same value would have in a statement.
import { isUtf8 } from 'node:buffer';
import { textOfBytes } from '../sql/bytes.js';
import type { Value } from '../sql/execution.js';
import type { Payload } from './packets.js';

const types = { float: 4, double: 5, null: 6, timestamp: 7, date: 10, time: 11, datetime: 12 };
/** TINY, SHORT, LONG, LONGLONG, INT24 and YEAR. */
const integerBytes = new Map([
  [1, 1],
  [2, 2],
  [3, 4],
  [8, 8],
  [9, 4],
  [13, 2],
]);
const unsignedFlag = 0x8000;
const isBlob = (type: number): boolean => type >= 249 && type <= 252;

const padded = (value: number, digits = 2): string => String(value).padStart(digits, '0');

function clock(payload: Payload, end: number, days = 0): string {
  const [hours, minutes, seconds] = [payload.integer(1), payload.integer(1), payload.integer(1)];
  const fraction = payload.offset < end ? `.${padded(payload.integer(4), 6)}` : '';
  return `${padded(days * 24 + hours)}:${padded(minutes)}:${padded(seconds)}${fraction}`;
}

/** The parts at the end of a date or a time are left out if they are zero. */
function temporal(payload: Payload, isTime: boolean): string {
  const length = payload.integer(1);
  const end = payload.offset + length;
  let text = isTime ? '00:00:00' : '0000-00-00';
  if (length > 0 && isTime)
    text = `${payload.integer(1) ? '-' : ''}${clock(payload, end, payload.integer(4))}`;
  else if (length > 0) {
    text = `${padded(payload.integer(2), 4)}-${padded(payload.integer(1))}-${padded(payload.integer(1))}`;
    if (payload.offset < end) text += ` ${clock(payload, end)}`;
  }
  payload.offset = end;
  return text;
}

function number(payload: Payload, type: number, length: number): string {
  const bytes = Buffer.alloc(8);
  payload.bytes(length).copy(bytes);
  if ((type & 0xff) === types.double) return String(bytes.readDoubleLE());
  if ((type & 0xff) === types.float) return String(Number(bytes.readFloatLE().toPrecision(7)));
  const value = bytes.readBigUInt64LE();
  return String(type & unsignedFlag ? value : BigInt.asIntN(8 * length, value));
}

/** Text in another character set than UTF-8 is left unread, unless it is all ASCII. */
export const stringValue = (bytes: Buffer, type: number, isSessionUtf8: boolean): Value =>
  isSessionUtf8 || isBlob(type & 0xff) || isUtf8(bytes) ? textOfBytes(bytes) : undefined;

function anyValue(payload: Payload, type: number, isSessionUtf8: boolean): Value {
  const code = type & 0xff;
  const length = code === types.double ? 8 : code === types.float ? 4 : integerBytes.get(code);
  if (length !== undefined) return number(payload, type, length);
  if (code === types.null) return null;
  if ([types.timestamp, types.date, types.time, types.datetime].includes(code))
    return temporal(payload, code === types.time);
  return stringValue(payload.counted(), type, isSessionUtf8);
}

/** `type` has the type's code in its low byte and its flags above. A value that the packet cuts short is undefined. */
export function binaryValue(payload: Payload, type: number, isSessionUtf8: boolean): Value {
  const value = anyValue(payload, type, isSessionUtf8);
  return payload.isShort ? undefined : value;
}
