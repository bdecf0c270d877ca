import type { Operation } from '../dependency/protocol.js';
import { type Control, unreadStatement } from '../sql/statement.js';
import type { Parts } from './parts.js';
import { injectedError, isInjected } from './injected-errors.js';
import { headerBytes, type MessageHandler, type Treatment } from './message-stream.js';
import { Body, withoutChannelBinding } from './messages.js';
import { isBoundary, isRun, type RunRequest } from './request.js';
import { Run } from './run.js';

/** The request that each of these messages completes. */
const completions: Partial<Record<string, string>> = { 1: 'parse', 2: 'bind', 3: 'close' };
const countingVerbs = new Set(['INSERT', 'UPDATE', 'DELETE', 'MERGE']);
const maxWithheldPieces = 64;

/** What a command tag says was done to the transaction. The statement adds what the tag leaves out. */
function controlOf(tag: string, stated: Control | undefined): Control | undefined {
  switch (tag) {
    case 'BEGIN':
    case 'START TRANSACTION':
      return { type: 'begin' };
    case 'COMMIT':
      return stated?.type === 'commit' ? stated : { type: 'commit', chains: false };
    case 'ROLLBACK':
      // The COMMIT of a failed transaction has this tag, and so has a rollback to a savepoint.
      if (stated?.type === 'commit') return { type: 'rollback', chains: stated.chains };
      return stated && ['rollback', 'rollbackTo', 'prepareTransaction'].includes(stated.type)
        ? stated
        : { type: 'rollbackTo', name: undefined };
    case 'SAVEPOINT':
      return stated?.type === 'savepoint' ? stated : { type: 'savepoint', name: undefined };
    case 'RELEASE':
      return stated?.type === 'release' ? stated : { type: 'release', name: undefined };
    case 'PREPARE TRANSACTION':
      return { type: 'prepareTransaction' };
    default:
      return undefined;
  }
}

/** Deals with what the server sends: it matches each answer to its request, and settles what the answer decides. */
export class Backend implements MessageHandler {
  readonly #parts: Parts;
  #isLoggedIn = false;
  /**
   * Outside a transaction block, a write's CommandComplete reads as success, but only the ReadyForQuery after it shows
   * the commit. So when that is next, the CommandComplete waits for it here, and a fault can withhold both.
   */
  #withheld: { bytes: Buffer[]; operations: readonly Operation[] } | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  treatmentOf(type: string): Treatment {
    // A server that cannot start a process says so in an older form, whose length means nothing.
    if (!this.#isLoggedIn) return 'RSZ'.includes(type) ? 'read' : 'pass';
    if (type === 'D' || this.#parts.isReplication || !this.#parts.pipeline.isFollowed) return 'pass';
    if (type === 'T' || type === 'n') return this.#parts.pipeline.next?.type === 'describe' ? 'read' : 'pass';
    return 'CZ123EIstGVS'.includes(type) ? 'read' : 'pass';
  }

  pass(bytes: Buffer): void {
    if (!this.#withheld) this.#parts.link.toClient(bytes);
    else if (this.#withheld.bytes.push(bytes) > maxWithheldPieces) this.release();
  }

  release(): void {
    const bytes = this.#withheld?.bytes ?? [];
    this.#withheld = undefined;
    for (const piece of bytes) this.#parts.link.toClient(piece);
  }

  read(type: string, message: Buffer): 'forwarded' | 'replaced' {
    const replacement =
      type === 'E' ? this.#error(message) : type === 'R' ? withoutChannelBinding(message) : message;
    if (type !== 'E' && type !== 'R' && !this.#follow(type, message)) {
      this.release();
      this.#parts.pipeline.abandon(
        "the server's answers did not match the requests as the proxy had read them",
      );
    }
    this.pass(replacement);
    return replacement === message ? 'forwarded' : 'replaced';
  }

  /** Returns false if the message fits no request. */
  #follow(type: string, message: Buffer): boolean {
    const { pipeline, session } = this.#parts;
    const request = pipeline.next;
    switch (type) {
      case 'Z':
        return this.#ready(String.fromCharCode(message[headerBytes] ?? 0));
      case 'C':
        return this.#complete(new Body(message).string());
      case 'V':
      case 's':
        return isRun(request) && this.#complete(type === 's' ? undefined : '');
      case 'I':
        return request?.type === 'end' || (request?.type === 'execute' && this.#complete(''));
      case 'S':
        this.#noteSetting(new Body(message));
        return true;
      case 'G':
        if (!isRun(request) || !request.run.copy) return false;
        request.run.copy.hasBegun = true;
        this.#parts.spareSyncs += pipeline.dropSyncsDuring(request.run);
        return true;
      case 't': {
        if (request?.type !== 'describe' || request.statement === undefined) return false;
        const prepared = session.statements.confirmed(request.statement);
        if (prepared) prepared.types = new Body(message).types();
        return true;
      }
      case 'T':
      case 'n':
        pipeline.shift();
        return true;
      default:
        if (!request || request.type !== completions[type] || !('change' in request)) return false;
        request.change?.(true);
        pipeline.shift();
        return true;
    }
  }

  #noteSetting(body: Body): void {
    const { settings, pipeline } = this.#parts;
    if (!settings.report(body.string(), body.string())) return;
    // What was sent ahead has been read by the old setting.
    for (const request of pipeline.pending)
      if (isRun(request) && request.run.mayWrite) request.run.execution().doubt();
  }

  /** `tag` is undefined if a portal has given as many rows as were asked for, and may have more. */
  #complete(tag: string | undefined): boolean {
    const { link, pipeline } = this.#parts;
    const { transaction, next } = pipeline;
    if (!isRun(next) && next?.type !== 'end') return false;
    const request: RunRequest | undefined = isRun(next) ? next : undefined;
    const verb = tag?.split(' ', 1)[0] ?? '';
    const run = this.#runThatGave(verb, request);
    if (request) pipeline.shift();
    request?.change?.(true);
    this.#parts.spareSyncs = 0;

    const isFirstAnswer = run.state === 'sent';
    run.state = 'started';
    if (run.mayWrite) this.#count(run, tag, request?.rowLimit ?? 1);
    if (isFirstAnswer && run.mayWrite) this.#addWrites(run, request?.isAlone ?? false);
    else if (isFirstAnswer && run.operations.length > 0) link.settle(run.operations, 'committed');
    const control = tag === undefined ? undefined : controlOf(tag, run.statement.control);
    if (control?.type !== run.statement.control?.type) pipeline.forgetForecast();
    const committed = control ? transaction.apply(control) : [];

    this.release();
    const operations = isFirstAnswer ? run.operations : [];
    if (!transaction.isInBlock && transaction.writes.length > 0 && isBoundary(pipeline.next))
      this.#withheld = { bytes: [], operations };
    else if (operations.length > 0) link.after('request', operations);
    if (committed.length > 0) link.after('commit', committed);
    return true;
  }

  /** The request's own run or, if the answer shows that the server ran something else, one that stands for that. */
  #runThatGave(verb: string, request: RunRequest | undefined): Run {
    const run = request?.run;
    if (run && run.state !== 'failed' && request.isAsExpected?.() !== false) {
      if (run.statement.isUnread) return run;
      const counted = run.mayWrite ? run.execution().countedVerb : undefined;
      if (verb === '' || verb === counted || (counted === undefined && !countingVerbs.has(verb))) return run;
    }
    if (run) run.state = 'failed';
    this.#parts.pipeline.forgetForecast();
    return new Run(this.#parts.link, unreadStatement);
  }

  /** A write with RETURNING does all its work at the first Execute. Each answer then counts only the rows that it gave. */
  #count(run: Run, tag: string | undefined, rowLimit: number): void {
    const rows = tag === undefined ? rowLimit : Number(tag.slice(tag.lastIndexOf(' ') + 1));
    if (tag === '' || !Number.isInteger(rows)) return;
    run.countedRows += rows;
    run.execution().count(run.countedRows, tag !== undefined);
  }

  #addWrites(run: Run, isAlone: boolean): void {
    const { transaction } = this.#parts.pipeline;
    if (run.statement.mayCommit && isAlone && !transaction.isInBlock) transaction.addProcedure(run.writes);
    else transaction.add(run.writes);
  }

  #ready(status: string): boolean {
    const { link, pipeline, session } = this.#parts;
    this.#isLoggedIn = true;
    if (isBoundary(pipeline.next)) pipeline.shift();
    else if (this.#parts.spareSyncs-- <= 0) return false;
    const committed = pipeline.ready(status);
    if (status === 'I') session.portals.clearNamed();
    if (this.#withheld && this.#withheld.operations.length > 0)
      link.after('request', this.#withheld.operations);
    if (committed.length > 0) link.after('commit', committed);
    this.release();
    return true;
  }

  /** Returns the error that the client is to get. */
  #error(message: Buffer): Buffer {
    const { pipeline } = this.#parts;
    const { transaction, next } = pipeline;
    const request = isRun(next) ? next : undefined;
    const injected = isInjected(message) ? request?.run.injectedError : undefined;
    const error = injected === undefined ? message : injectedError(injected, transaction.isFailed);
    const fields = new Body(message).fields();
    const isFatal = ['FATAL', 'PANIC'].includes(fields.get('V') ?? fields.get('S') ?? '');
    this.release();

    if (request?.run.state === 'sent' && injected === undefined && !transaction.isInBlock) {
      // A procedure may have committed a part of its work before it failed, and so may a query that was not read.
      const { mayCommit, isUnread } = request.run.statement;
      if (isUnread || (mayCommit && request.isAlone)) {
        request.run.state = 'started';
        transaction.addProcedure(request.run.writes);
      }
    }
    if (isFatal) {
      // A server may die between a commit and its answer. What is at stake is then settled as unknown at the end.
      const { control, isUnread } = request?.run.statement ?? {};
      const mayHaveCommitted =
        isBoundary(next) || control || isUnread || (next?.type === 'statement' && !transaction.isInBlock);
      if (!mayHaveCommitted) pipeline.fail('close');
    } else if (isBoundary(next)) pipeline.fail(undefined);
    else pipeline.fail(next?.type === 'statement' ? 'end' : 'sync');
    return error;
  }
}
