import { isUtf8 } from 'node:buffer';
import type { Link } from '../dependency/protocol.js';
import type { Value } from '../sql/execution.js';
import type { Agreement } from './handshake.js';
import { commands, headerBytes, packet, Payload, statusFlags } from './packets.js';
import { type Request, requestFor } from './pipeline.js';
import { type Encoding, Prepared, skipAttributes } from './prepared.js';
import { PreparedStatements } from './prepared-statements.js';
import type { MysqlReader, Readers } from './readers.js';
import { repeated, Run } from './run.js';
import { type MysqlStatement, unread } from './statement.js';

/** MariaDB takes this id to mean the statement that was prepared last, so that a client need not wait for the real one. */
const lastPreparedId = 0xffff_ffff;
const cursorFlags = 0x07;
const semicolon = 0x3b;

/** A command that has been read, and not yet forwarded. */
export interface Command {
  /** It is undefined for a command that gets no answer. */
  request: Request | undefined;
  /** The bytes to send. */
  forward: () => Buffer;
  /** For a query, the payload that comes before one of its statements. */
  payloadBefore?: (run: Run) => Buffer;
  /** A command that clears what the server has collected for this one, to send if this one is not. */
  reset?: Buffer | undefined;
}

function replyTo(code: number | undefined): Request['reply'] | undefined {
  switch (code) {
    case commands.quit:
    case commands.close:
    case commands.longData:
    case commands.replicaAck:
      return undefined;
    case commands.fieldList:
    case commands.fetch:
    case commands.binlogDump:
    case commands.binlogDumpGtid:
      return 'rows';
    case commands.processInfo:
      return 'results';
    case commands.changeUser:
      return 'login';
    case commands.resetConnection:
      return 'reset';
    default:
      return 'single';
  }
}

/** Turns the client's commands into requests, with the prepared statements and the settings that they depend on. */
export class Session {
  readonly agreement: Agreement;
  readonly #link: Link;
  readonly #readers: Readers;
  readonly #encoding: Encoding;
  readonly #byId = new PreparedStatements<number>();
  readonly #byName = new PreparedStatements<string>();
  #lastPrepared: Prepared | undefined;
  #status = 0;

  constructor(link: Link, readers: Readers, agreement: Agreement) {
    this.agreement = agreement;
    this.#link = link;
    this.#readers = readers;
    this.#encoding = {
      hasQueryAttributes: agreement.hasQueryAttributes,
      isUtf8: agreement.isUtf8,
      longDataBytes: 0,
    };
  }

  get #reader(): MysqlReader {
    return this.#readers.for(this.agreement.version, this.#status);
  }

  /** The status says how quotes and backslashes are read from now on. */
  takeStatus(status: number): void {
    this.#status =
      status &
      (statusFlags.noBackslashEscapes | (this.agreement.version.isMariadb ? statusFlags.ansiQuotes : 0));
  }

  restart(status: number): void {
    this.takeStatus(status);
    this.#byId.clear();
    this.#byName.clear();
    this.#encoding.isUtf8 &&= this.agreement.isUtf8;
  }

  /** The payload of a query that is not the client's. */
  emptyQuery(): Buffer {
    return Buffer.from(this.agreement.hasQueryAttributes ? [commands.query, 0, 1] : [commands.query]);
  }

  /** Call it once for each command, in order. `bytes` is only the start of one that is not whole. */
  read(bytes: Buffer, isWhole: boolean): Command {
    const code = bytes[headerBytes];
    if (code === commands.query) return this.#query(bytes, isWhole);
    if (code === commands.prepare) return { request: this.#prepare(bytes, isWhole), forward: () => bytes };
    const id = new Payload(bytes).integer(4);
    const prepared = id === lastPreparedId ? this.#lastPrepared : this.#byId.get(id);
    if (code === commands.execute || code === commands.bulkExecute)
      return this.#execute(bytes, isWhole, prepared);
    if (code === commands.longData) prepared?.addLongData(bytes, isWhole);
    if (code === commands.reset) prepared?.dropLongData();
    if (code === commands.close) this.#byId.delete(id);
    const reply = replyTo(code);
    return { request: reply && requestFor(reply), forward: () => bytes };
  }

  /** Bytes that are not UTF-8 are binary strings in a session that has UTF-8. In another, they are text that is misread. */
  #statementsIn(text: Buffer): readonly MysqlStatement[] {
    const statements = this.#reader.read(text.toString());
    if (this.#encoding.isUtf8 || isUtf8(text)) return statements;
    return statements.map((statement) => ({
      ...statement,
      actions: statement.actions.map((action) => ({ ...action, isPartlyUnread: true })),
    }));
  }

  /** Tells later whether the server's way of reading quotes has changed in a way that matters to a text. */
  #watchQuoting(text: Buffer): () => boolean {
    const status = this.#status;
    const relevant =
      (text.includes('\\') ? statusFlags.noBackslashEscapes : 0) |
      (text.includes('"') ? statusFlags.ansiQuotes : 0);
    let isAlike = true;
    return () => (isAlike &&= ((status ^ this.#status) & relevant) === 0);
  }

  #query(bytes: Buffer, isWhole: boolean): Command {
    const payload = new Payload(bytes);
    if (this.agreement.hasQueryAttributes) skipAttributes(payload);
    const [textAt, text] = [payload.offset, payload.bytes()];
    const isReadAlike = this.#watchQuoting(text);
    const runs = (isWhole ? this.#statementsIn(text) : [unread]).map((statement) =>
      this.#start(statement, [], isReadAlike),
    );
    const payloadBefore = ({ statement }: Run): Buffer => {
      if (statement.offset === 0) return this.emptyQuery();
      // Offsets count characters, which binary strings keep from being turned into bytes. Semicolons are the same in both.
      const semicolons = text.toString().slice(0, statement.offset).split(';').length - 1;
      let end = 0;
      for (let seen = 0; seen < semicolons; seen++) end = text.indexOf(semicolon, end) + 1;
      return bytes.subarray(headerBytes, textAt + end);
    };
    return { request: requestFor('results', runs), forward: () => bytes, payloadBefore };
  }

  #prepare(bytes: Buffer, isWhole: boolean): Request {
    const text = new Payload(bytes).bytes();
    const prepared = (this.#lastPrepared = this.#prepared(isWhole ? text : undefined));
    const isReadAlike = this.#watchQuoting(text);
    const onPrepared = (id: number, parameterCount: number): void => {
      prepared.isInDoubt =
        !isReadAlike() || (!prepared.statement.isUnread && parameterCount !== prepared.parameterCount);
      prepared.parameterCount = parameterCount;
      this.#byId.set(id, prepared);
    };
    return { ...requestFor('prepare'), onPrepared };
  }

  #prepared(text: Buffer | undefined): Prepared {
    const [statement, second] = text ? this.#statementsIn(text) : [unread];
    const only = second ? unread : (statement ?? { offset: 0, shape: '', actions: [] });
    return new Prepared(only, text?.length ?? 0, this.#encoding);
  }

  #execute(bytes: Buffer, isWhole: boolean, prepared = this.#prepared(undefined)): Command {
    const isBulk = bytes[headerBytes] === commands.bulkExecute;
    const binding = isBulk ? prepared.bindBulk(bytes, isWhole) : prepared.bind(bytes, isWhole);
    const { rows } = binding;
    const statement =
      rows.length > 1 ? repeated(prepared.statement, rows.length, rows[0]?.length ?? 0) : prepared.statement;
    const run = this.#start(statement, rows.flat(), () => !prepared.isInDoubt);
    if (!binding.isComplete) run.doubt();
    const id = bytes.subarray(headerBytes + 1, headerBytes + 5);
    const reset = prepared.hasLongData ? packet(0, Buffer.from([commands.reset]), id) : undefined;
    prepared.dropLongData();
    const asksForCursor = !isBulk && ((bytes[headerBytes + 5] ?? 0) & cursorFlags) !== 0;
    return {
      request: { ...requestFor('results', [run]), asksForCursor },
      forward: () => binding.forward(),
      reset,
    };
  }

  #start(statement: MysqlStatement, parameters: readonly Value[], isAsExpected: () => boolean): Run {
    const { dynamic, executes, deallocates } = statement;
    const given =
      dynamic && this.#prepared(dynamic.text === undefined ? undefined : Buffer.from(dynamic.text));
    const target = executes && (given ?? this.#byName.get(executes.name));
    const inner = executes ? { ...(target?.statement ?? unread), offset: statement.offset } : statement;
    const values = executes?.sources.map((source) =>
      typeof source === 'number' ? parameters[source] : source,
    );
    const run = new Run(this.#link, inner, values ?? parameters, this.#reader.dialect);
    run.isAsExpected = target ? () => isAsExpected() && !target.isInDoubt : isAsExpected;
    if (given && dynamic.name !== undefined) {
      this.#byName.set(dynamic.name, given);
      run.onFailure = () => void (given.isInDoubt = true);
    }
    if (deallocates?.name !== undefined) this.#byName.delete(deallocates.name);
    // A procedure may prepare other statements under the same names.
    if (inner.mayCommit) this.#byName.clear();
    this.#encoding.isUtf8 = inner.setsUtf8 ?? this.#encoding.isUtf8;
    return run;
  }
}
