import { ProtocolViolation } from '../dependency/byte-buffer.js';
import type { Value } from '../sql/execution.js';
import { binaryValue, stringValue } from './binary-values.js';
import { headerBytes, packet, Payload } from './packets.js';
import type { MysqlStatement } from './statement.js';

/** How much long data one connection keeps. A parameter that would go beyond it is unread. */
export const maxLongDataBytes = 16 * 1024 * 1024;
/** What a piece of long data costs beyond its bytes, so that endless empty pieces are bounded too. */
const pieceBytes = 128;
/** The rows of a bulk that come after this many values are unread. */
const maxBulkValues = 500_000;
/** After the command's code and the statement's id. */
const afterId = headerBytes + 5;
const hasParameterCount = 0x08;
const bulkHasTypes = 0x80;

/** What the statements of one connection share. */
export interface Encoding {
  hasQueryAttributes: boolean;
  isUtf8: boolean;
  longDataBytes: number;
}

/** The parameters of a command. */
export interface Binding {
  /** One row, or those of a bulk. */
  rows: Value[][];
  isComplete: boolean;
  /** Call it when the command is sent. It returns the packet to send. */
  forward(): Buffer;
}

function typesIn(payload: Payload, count: number, hasNames: boolean): number[] {
  const types: number[] = [];
  while (types.length < count && !payload.isShort) {
    types.push(payload.integer(2));
    if (hasNames) payload.counted();
  }
  return types;
}

const isSet = (bitmap: Buffer, index: number): boolean =>
  (((bitmap[index >> 3] ?? 0) >> (index & 7)) & 1) === 1;

/** Moves past the attributes that come before the text of a query. */
export function skipAttributes(payload: Payload): void {
  const count = payload.count();
  payload.count();
  if (count === 0) return;
  const nulls = payload.bytes(Math.ceil(count / 8));
  payload.integer(1);
  for (const [index, type] of typesIn(payload, count, true).entries())
    if (!isSet(nulls, index)) binaryValue(payload, type, true);
}

/** A prepared statement, with what the server remembers for it from one command to the next. */
export class Prepared {
  readonly statement: MysqlStatement;
  readonly textBytes: number;
  /** Counted in its text, until the server has said. */
  parameterCount: number;
  /** The server may hold another statement than this one, or may have read it differently. */
  isInDoubt = false;
  readonly #encoding: Encoding;
  #types: readonly number[] = [];
  /**
   * A client may send the types only once. If an injected error took the place of that command, the server has not seen
   * them, and they are put into the next one.
   */
  #owesTypes = false;
  /** By parameter. It is undefined for one that was too long to keep. */
  readonly #longData = new Map<number, Buffer[] | undefined>();
  #longDataBytes = 0;

  constructor(statement: MysqlStatement, textBytes: number, encoding: Encoding) {
    this.statement = statement;
    this.textBytes = textBytes;
    this.parameterCount = statement.parameterCount ?? 0;
    this.#encoding = encoding;
  }

  get hasLongData(): boolean {
    return this.#longData.size > 0;
  }

  addLongData(command: Buffer, isWhole: boolean): void {
    const payload = new Payload(command, afterId);
    const [index, cost] = [payload.integer(2), payload.restBytes + pieceBytes];
    if (index >= this.parameterCount) return;
    const pieces = this.#longData.has(index) ? this.#longData.get(index) : [];
    const fits = isWhole && this.#encoding.longDataBytes + cost <= maxLongDataBytes;
    this.#longData.set(index, fits ? pieces : undefined);
    if (!fits || !pieces) return;
    pieces.push(Buffer.from(payload.bytes()));
    this.#longDataBytes += cost;
    this.#encoding.longDataBytes += cost;
  }

  dropLongData(): void {
    this.#encoding.longDataBytes -= this.#longDataBytes;
    this.#longDataBytes = 0;
    this.#longData.clear();
  }

  /** Reads a COM_STMT_EXECUTE. */
  bind(command: Buffer, isWhole: boolean): Binding {
    const { hasQueryAttributes, isUtf8 } = this.#encoding;
    const payload = new Payload(command, afterId);
    const flags = payload.integer(1);
    payload.integer(4);
    // Attributes are counted with the parameters, and come after them.
    const isCounted = hasQueryAttributes && (this.parameterCount > 0 || (flags & hasParameterCount) !== 0);
    const count = isCounted ? payload.count() : this.parameterCount;
    if (count === 0) return { rows: [[]], isComplete: true, forward: () => command };
    const nulls = payload.bytes(Math.ceil(count / 8));
    const flagAt = payload.offset;
    const hasTypes = payload.integer(1) !== 0;
    if (hasTypes) this.#takeTypes(payload, count, hasQueryAttributes);
    const row = this.#types.slice(0, this.parameterCount).map((type, index): Value => {
      if (!this.#longData.has(index)) return isSet(nulls, index) ? null : binaryValue(payload, type, isUtf8);
      const pieces = this.#longData.get(index);
      return pieces && stringValue(Buffer.concat(pieces), type, isUtf8);
    });
    const layout = { flagAt, flag: 1, typesAt: flagAt + 1, hasNames: hasQueryAttributes };
    return {
      rows: [row],
      isComplete: true,
      forward: () => this.#withTypes(command, isWhole, hasTypes ? undefined : layout),
    };
  }

  /** Reads MariaDB's COM_STMT_BULK_EXECUTE, in which each value follows a byte that is 0 unless it is null or a default. */
  bindBulk(command: Buffer, isWhole: boolean): Binding {
    const payload = new Payload(command, afterId);
    const hasTypes = (payload.integer(2) & bulkHasTypes) !== 0;
    if (hasTypes) this.#takeTypes(payload, this.parameterCount, false);
    const types = this.#types;
    const width = Math.max(types.length, ...this.statement.actions.map(({ slots }) => slots.length));
    const rows: Value[][] = [];
    while (types.length > 0 && payload.restBytes > 0 && rows.length * width < maxBulkValues)
      rows.push(
        types.map((type) =>
          payload.integer(1) === 0 ? binaryValue(payload, type, this.#encoding.isUtf8) : null,
        ),
      );
    const layout = { flagAt: afterId, flag: bulkHasTypes, typesAt: afterId + 2, hasNames: false };
    return {
      rows,
      isComplete: isWhole && payload.restBytes === 0 && rows.length > 0,
      forward: () => this.#withTypes(command, isWhole, hasTypes ? undefined : layout),
    };
  }

  #takeTypes(payload: Payload, count: number, hasNames: boolean): void {
    this.#types = typesIn(payload, Math.min(count, 0x1_0000), hasNames);
    this.#owesTypes = true;
  }

  /** `layout` says where the types would go, in a command that has none. */
  #withTypes(
    command: Buffer,
    isWhole: boolean,
    layout: { flagAt: number; flag: number; typesAt: number; hasNames: boolean } | undefined,
  ): Buffer {
    const isOwed = this.#owesTypes;
    this.#owesTypes = false;
    if (!isOwed || !layout) return command;
    if (!isWhole)
      throw new ProtocolViolation(
        'after an injected error, it ran the statement again with values too large to amend',
      );
    const start = Buffer.from(command.subarray(0, layout.typesAt));
    start[layout.flagAt] = (start[layout.flagAt] ?? 0) | layout.flag;
    const types = this.#types.flatMap((type) => [type & 0xff, type >> 8, ...(layout.hasNames ? [0] : [])]);
    return packet(0, start.subarray(headerBytes), Buffer.from(types), command.subarray(layout.typesAt));
  }
}
