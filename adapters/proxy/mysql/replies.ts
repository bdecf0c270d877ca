import { ByteBuffer, ProtocolViolation } from '../dependency/byte-buffer.js';
import type { Reader } from '../dependency/protocol.js';
import { errorCodes, errorPacket, injectedError } from './errors.js';
import type { Failure, Outcomes } from './outcomes.js';
import {
  commands,
  headerBytes,
  marks,
  maxPayloadBytes,
  packet,
  Payload,
  payloadLengthAt,
  readEof,
  readOk,
  type Result,
  sequenceOf,
  statusFlags,
} from './packets.js';
import type { Parts } from './parts.js';
import { type Request, requestFor } from './pipeline.js';

/** The limit of all packets but rows and the definitions of columns, which are streamed. */
const maxControlBytes = 1024 * 1024;
const maxColumns = 0xffff;
const ping = packet(0, Buffer.from([commands.ping]));

/**
 * Reads what the server sends. A result set is a count of columns, their definitions, an EOF packet unless the client does
 * without it, the rows, and a packet with the status. Only the first and the last of these are collected.
 */
export class Replies implements Reader {
  readonly buffer = new ByteBuffer();
  readonly #parts: Parts;
  readonly #outcomes: Outcomes;
  #stage: 'first' | 'endOfColumns' | 'rows' = 'first';
  /** How many definitions are to pass before that stage. */
  #definitions = 0;
  #rows = 0;
  /** What is left of a packet that passes unread, and whether its payload goes on in the next. */
  #restBytes = 0;
  #goesOn = false;
  /** The request whose answer has begun. */
  #begun: Request | undefined;
  /**
   * An error has no status, so it does not say whether it ended the transaction. Where that is in doubt, the error is kept
   * back while the server answers a ping, which has a status and changes nothing.
   */
  #withheld: { failure: Failure; bytes: Buffer } | undefined;

  constructor(parts: Parts, outcomes: Outcomes) {
    this.#parts = parts;
    this.#outcomes = outcomes;
  }

  get isAskingForStatus(): boolean {
    return this.#withheld !== undefined;
  }

  forwardNext(preferredBytes: number): number {
    const { buffer } = this;
    const unread = this.#unreadBytes(Math.min(buffer.bufferedBytes, preferredBytes));
    if (unread > 0) return buffer.passOn(unread, (bytes) => this.#parts.link.toClient(bytes));
    const length = payloadLengthAt(buffer, 0);
    if (length === undefined || this.#restBytes > 0 || (length > 0 && buffer.bufferedBytes === headerBytes))
      return 0;
    if (length > maxControlBytes)
      throw new ProtocolViolation(`a packet that is no row is longer than ${maxControlBytes} bytes`);
    if (buffer.bufferedBytes < headerBytes + length) return 0;
    this.#read(buffer.take(headerBytes + length));
    return headerBytes + length;
  }

  /** Passes on the error that was kept back, if there is one. */
  release(status?: number): void {
    const withheld = this.#withheld;
    if (!withheld) return;
    this.#withheld = undefined;
    this.#outcomes.conclude(withheld.failure, status);
    this.#parts.link.toClient(withheld.bytes);
  }

  /** Goes over rows and definitions, and returns where it stopped. */
  #unreadBytes(limit: number): number {
    let at = 0;
    while (at < limit) {
      if (this.#restBytes === 0) {
        const length = payloadLengthAt(this.buffer, at);
        if (
          length === undefined ||
          !(this.#goesOn || this.#takesUnread(length, this.buffer.at(at + headerBytes)))
        )
          break;
        [this.#restBytes, this.#goesOn] = [headerBytes + length, length === maxPayloadBytes];
      }
      const bytes = Math.min(this.#restBytes, limit - at);
      this.#restBytes -= bytes;
      at += bytes;
    }
    return at;
  }

  #takesUnread(length: number, mark: number | undefined): boolean {
    if (length === 0 || mark === undefined || mark === marks.error) return false;
    if (this.#definitions > 0) {
      this.#definitions--;
      return true;
    }
    const isInRows = this.#stage === 'rows' || this.#parts.pipeline.head?.reply === 'rows';
    // A row starts with the same byte as the end does if its first value has 16 MiB or more.
    if (!isInRows || (mark === marks.end && length < maxPayloadBytes)) return false;
    this.#rows++;
    return true;
  }

  #read(bytes: Buffer): void {
    const { link, pipeline, login } = this.#parts;
    const [request, mark] = [pipeline.head, bytes[headerBytes]];
    const code = mark === marks.error ? new Payload(bytes).integer(2) : undefined;
    // A server that closes an idle connection may say why. MariaDB reports progress in the form of an error.
    if (code !== undefined && (!request || code === errorCodes.progress)) {
      this.#begun = request;
      return link.toClient(bytes);
    }
    if (!request) throw new ProtocolViolation('it sent a packet that answers no command');
    const status = (): number | undefined => (mark === marks.ok ? readOk(bytes).status : undefined);
    switch (request.reply) {
      case 'login':
        if (login.fromServer(bytes)) this.#outcomes.restart(status());
        return;
      case 'status':
      case 'hidden':
        pipeline.shift();
        return this.release(status());
      case 'results':
        return code === undefined ? this.#readResult(request, bytes) : this.#fail(request, code, bytes);
      case 'rows':
        if (code !== undefined) return this.#fail(request, code, bytes);
        break;
      case 'prepare':
        if (code !== undefined) return this.#fail(request, code, bytes);
        this.#readPrepared(request, bytes);
        break;
      case 'reset':
        if (code !== undefined) break;
        this.#outcomes.restart(status());
        return link.toClient(bytes);
      case 'single':
        break;
    }
    pipeline.shift();
    link.toClient(bytes);
  }

  /** If we had lost our place among the packets, results would be taken for those of other statements. */
  #checkStart(request: Request, bytes: Buffer): void {
    const packets = request.runs[0]?.injectedError === undefined ? request.packets : 1;
    if (this.#begun !== request && sequenceOf(bytes) !== (packets & 0xff))
      throw new ProtocolViolation('an answer does not start with the sequence id that follows its command');
    this.#begun = request;
  }

  #readPrepared(request: Request, bytes: Buffer): void {
    this.#checkStart(request, bytes);
    const payload = new Payload(bytes);
    const [id, columns, parameters] = [payload.integer(4), payload.integer(2), payload.integer(2)];
    const eofs = this.#parts.session.agreement.hasEofPackets ? Math.sign(columns) + Math.sign(parameters) : 0;
    this.#definitions = columns + parameters + eofs;
    request.onPrepared?.(id, parameters);
  }

  #readResult(request: Request, bytes: Buffer): void {
    const { hasEofPackets, cachesMetadata } = this.#parts.session.agreement;
    const mark = bytes[headerBytes];
    this.#checkStart(request, bytes);
    if (mark === undefined || (this.#stage !== 'first' && mark !== marks.end))
      throw new ProtocolViolation('a result set is not laid out as those of MySQL are');
    if (this.#stage !== 'first') {
      const end = hasEofPackets ? readEof(bytes) : readOk(bytes);
      // The rows of a cursor come later, when they are fetched.
      const hasCursor = request.asksForCursor && (end.status & statusFlags.cursorExists) !== 0;
      if (this.#stage === 'rows' || hasCursor)
        return this.#succeed(request, { ...end, rows: this.#rows, isResultSet: true }, bytes);
      this.#stage = 'rows';
    } else if (mark === marks.ok) return this.#succeed(request, readOk(bytes), bytes);
    else if (mark === marks.localFile) this.#parts.isUploading = true;
    else {
      const payload = new Payload(bytes, headerBytes);
      const columns = payload.count();
      if (columns > maxColumns)
        throw new ProtocolViolation(`a result set has more than ${maxColumns} columns`);
      this.#definitions = cachesMetadata && payload.restBytes > 0 && payload.integer(1) === 0 ? 0 : columns;
      [this.#stage, this.#rows] = [hasEofPackets ? 'endOfColumns' : 'rows', 0];
    }
    this.#parts.link.toClient(bytes);
  }

  #succeed(request: Request, result: Result, bytes: Buffer): void {
    this.#stage = 'first';
    const error = this.#outcomes.succeed(request, result);
    this.#parts.link.toClient(error === undefined ? bytes : this.#injected(request, error, bytes));
  }

  /** A stand-in is one packet, and the command that it stands for may have been several. */
  #injected(request: Request, error: string, answer: Buffer): Buffer {
    return errorPacket(sequenceOf(answer) + request.packets - 1, injectedError(error));
  }

  #fail(request: Request, code: number, answer: Buffer): void {
    const { link, pipeline, isMidCommand, isUploading } = this.#parts;
    [this.#stage, this.#definitions] = ['first', 0];
    // Even a stand-in can fail, as a ROLLBACK does in an XA transaction.
    const error = request.runs[request.answered]?.injectedError;
    const bytes = error === undefined ? answer : this.#injected(request, error, answer);
    const failure = this.#outcomes.fail(request, code);
    this.#withheld = { failure, bytes };
    // Behind commands that the client has already sent, a ping would show their effect too.
    if (pipeline.head || isMidCommand || isUploading || !this.#outcomes.needsStatus(failure))
      return this.release();
    pipeline.push(requestFor('status'));
    link.toServer(ping);
  }
}
