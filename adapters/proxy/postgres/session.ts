import { isAscii } from 'node:buffer';
import type { Link } from '../dependency/protocol.js';
import type { Value } from '../sql/execution.js';
import { type Statement, unknownAction, unreadStatement } from '../sql/statement.js';
import { copyRows } from './copy-rows.js';
import { headerBytes } from './message-stream.js';
import { Body } from './messages.js';
import { type Change, Names } from './names.js';
import type { Request, RunRequest } from './request.js';
import { Run } from './run.js';
import type { Settings } from './settings.js';

interface Prepared {
  statement: Statement;
  /** The oids of its parameters, as far as the client has stated them or asked for them. */
  types: readonly number[];
  bytes: number;
}

interface Portal {
  prepared: Prepared | undefined;
  parameters: () => readonly Value[];
  /** False if its statement turned out to be another than the one that was expected. */
  isAsExpected: boolean;
  /** Set by its first Execute. */
  run?: Omit<RunRequest, 'type' | 'isAlone'>;
  bytes: number;
}

const emptyStatement: Statement = { offset: 0, shape: '', actions: [] };

/** Turns the client's messages into requests, with the prepared statements and portals that they name. */
export class Session {
  readonly statements = new Names<Prepared>();
  readonly portals = new Names<Portal>();
  readonly #link: Link;
  readonly #settings: Settings;

  constructor(link: Link, settings: Settings) {
    this.#link = link;
    this.#settings = settings;
  }

  /** Call it once for each message, in order. `message` is only the start of one that is not whole. */
  requestsIn(type: string, message: Buffer, isWhole: boolean): Request[] {
    const { encoding } = this.#settings;
    const bytes = message.length;
    if (type === 'Q') return this.#query(message, isWhole);
    if (type === 'F') return [this.#functionCall(message, isWhole), { type: 'end', bytes }];
    if (type === 'P') return [this.#parse(message, isWhole)];
    if (type === 'B') return [this.#bind(message, isWhole)];
    if (type === 'E') return [this.#execute(new Body(message))];
    const isOfStatement = message[headerBytes] === 'S'.charCodeAt(0);
    const name = new Body(message, headerBytes + 1).name(encoding);
    if (type === 'D') return [{ type: 'describe', statement: isOfStatement ? name : undefined, bytes }];
    return [
      {
        type: 'close',
        change: (isOfStatement ? this.statements : this.portals).propose(name, undefined),
        bytes,
      },
    ];
  }

  statementsIn(message: Buffer, isWhole: boolean, body = new Body(message)): readonly Statement[] {
    if (!isWhole) return [unreadStatement];
    const { encoding, reader } = this.#settings;
    const statements = reader.read(body.string(encoding.name));
    if (encoding.isExact || isAscii(message.subarray(headerBytes, body.offset))) return statements;
    return statements.map((statement) => ({
      ...statement,
      actions: statement.actions.map((action) => ({ ...action, isPartlyUnread: true })),
    }));
  }

  #query(message: Buffer, isWhole: boolean): Request[] {
    const statements = this.statementsIn(message, isWhole);
    const isAlone = statements.length === 1;
    const requests = statements.map((statement): Request => {
      const { run, change, isAsExpected } = this.#start(statement, () => []);
      return { type: 'statement', run, change, isAsExpected, isAlone, bytes: 0 };
    });
    requests.push({ type: 'end', isUnread: statements[0]?.isUnread, bytes: message.length });
    return requests;
  }

  #functionCall(message: Buffer, isWhole: boolean): Request {
    const body = new Body(message);
    const oid = body.int32();
    const values = body.values([], this.#settings.encoding);
    const slots = values.map((_, index) => ({
      column: `$${index + 1}`,
      source: index,
      row: undefined,
      spread: undefined,
    }));
    const actions = [{ ...unknownAction, verb: 'CALL', slots, isPartlyUnread: !isWhole }];
    const run = new Run(this.#link, { offset: 0, shape: `function ${oid}`, actions }, () => values);
    return { type: 'statement', run, isAlone: true, bytes: 0 };
  }

  #parse(message: Buffer, isWhole: boolean): Request {
    const body = new Body(message);
    const name = body.name(this.#settings.encoding);
    const [first = emptyStatement, second] = this.statementsIn(message, isWhole, body);
    const prepared = {
      statement: second ? unreadStatement : first,
      types: isWhole ? body.types() : [],
      bytes: message.length,
    };
    return { type: 'parse', change: this.statements.propose(name, prepared), bytes: message.length };
  }

  #bind(message: Buffer, isWhole: boolean): Request {
    const { encoding } = this.#settings;
    const body = new Body(message);
    const [name, statementName] = [body.name(encoding), body.name(encoding)];
    const prepared = body.isShort && !isWhole ? undefined : this.statements.expected(statementName);
    // A portal with a name may outlive many others, and should not keep the whole chunk that it came in.
    const [kept, from] = [name === '' ? message : Buffer.from(message), body.offset];
    const parameters = (): Value[] => new Body(kept, from).values(prepared?.types ?? [], encoding);
    const portal: Portal = { prepared, parameters, isAsExpected: true, bytes: message.length };
    const proposal = this.portals.propose(name, portal);
    const change: Change = (hasSucceeded) => {
      portal.isAsExpected = this.statements.confirmed(statementName) === prepared;
      proposal(hasSucceeded);
    };
    return { type: 'bind', change, bytes: message.length };
  }

  #execute(body: Body): Request {
    const [name, rowLimit] = [body.name(this.#settings.encoding), body.int32()];
    const portal = this.portals.expected(name);
    const isResumed = portal?.run !== undefined;
    const started =
      portal?.run ?? this.#start(portal?.prepared?.statement ?? unreadStatement, portal?.parameters);
    if (portal) portal.run = started;
    const isAsExpected = (): boolean =>
      this.portals.confirmed(name) === portal &&
      portal?.isAsExpected !== false &&
      (started.isAsExpected?.() ?? true);
    const change = isResumed ? undefined : started.change;
    return {
      type: 'execute',
      run: started.run,
      change,
      isAsExpected,
      isResumed,
      rowLimit,
      isAlone: true,
      bytes: 0,
    };
  }

  /** SQL's PREPARE, EXECUTE and DEALLOCATE use the same names as the protocol's messages do. */
  #start(statement: Statement, parameters: (() => readonly Value[]) | undefined): NonNullable<Portal['run']> {
    const { prepares, executes, deallocates, copyIn } = statement;
    if (executes) {
      const prepared = this.statements.expected(executes.name);
      const values = (): Value[] => {
        const outer = parameters?.() ?? [];
        return executes.sources.map((source) => (typeof source === 'number' ? outer[source] : source));
      };
      const inner = prepared && !prepared.statement.executes ? prepared.statement : unreadStatement;
      const run = new Run(this.#link, { ...inner, offset: statement.offset }, values);
      return { run, isAsExpected: () => this.statements.confirmed(executes.name) === prepared };
    }
    const run = new Run(this.#link, statement, parameters);
    if (copyIn)
      run.copy = {
        state: 'sending',
        hasBegun: false,
        rows: copyRows(copyIn, this.#settings.encoding, run.execution()),
      };
    if (prepares) {
      const { name, statement: inner } = prepares;
      const bytes = inner.actions.reduce(
        (sum, { slots }) => slots.reduce((all, { source }) => all + String(source).length, sum),
        inner.shape.length,
      );
      return { run, change: this.statements.propose(name, { statement: inner, types: [], bytes }) };
    }
    if (deallocates?.name !== undefined)
      return { run, change: this.statements.propose(deallocates.name, undefined) };
    if (!deallocates) return { run };
    return { run, change: (hasSucceeded) => (hasSucceeded ? this.statements.clearNamed() : undefined) };
  }
}
