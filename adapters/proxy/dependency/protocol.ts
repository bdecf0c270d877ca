// What a protocol's folder gives the proxy, and what it gets in return. A protocol reads the bytes and says what they
// mean. It knows nothing of events, faults or sockets' lifetimes, which `DependencyConnection` deals with.
import type { Socket } from 'node:net';
import type { DependencyAddress } from '../../../base/dependency-url.js';
import type { OperationKind } from '../../../schemas/call.js';
import type { Forwarder } from '../relay/pipe.js';

/** A value as text, with the name of its column. A value with no name has its position instead, such as `$2`. */
export type Field = readonly [column: string, value: string];

export interface OperationHeading {
  kind: OperationKind;
  /** One word in capitals that is the protocol's own and never the user's data, such as INSERT, HSET or POST. */
  verb: string;
  /**
   * For SQL, the table or function, unquoted and with its schema if the statement names one. For Redis, the key. For
   * HTTP, the method, a space and the path without its query. It is empty if it is not known, as for a script.
   */
  target: string;
  /** Text that is the same for every run of one statement, whatever its values are. */
  shape: string;
  /** Operations with the same shape and the same one of these have one effect between them. */
  idempotencyKey?: string | undefined;
}

/** One thing that a request does to one target. Making one has no side effect, so it may be thrown away. */
export interface Operation {
  readonly kind: OperationKind;
  /** Adds a row that is inserted or, for other kinds, all the values of the statement. The values are not kept. */
  addRow(fields: readonly Field[]): void;
  /** How many rows the service says that it changed. Leave it undefined if it does not say, and use 0 for none. */
  changedRows: number | undefined;
  /** Set this if some of its values could not be read, for example because they are too long. */
  isPartlyUnread: boolean;
}

/**
 * A `request` is any call. A `commit` is the request that makes writes durable: a COMMIT or an EXEC, or a write outside
 * a transaction, which is then both steps, with `request` first.
 */
export type CallStep = 'request' | 'commit';

/** How operations ended. `committed` also covers those that changed nothing, which `changedRows` shows. */
export type Ending = 'committed' | 'rolledBack' | 'failed' | 'unknown';

/**
 * What a fault wants done in place of forwarding a request.
 *
 * With `hold`, consume nothing, change nothing, and return 0 from `forwardNext`. The same bytes are offered again later,
 * or never. With `error`, the request must have no effect, and the client must get that error in the request's place in
 * the order of replies. It happens only at the `request` step. The names of errors are in schemas/call-errors.ts.
 */
export type Intervention = 'hold' | { error: string };

/** One connection, as its protocol sees it. */
export interface Link {
  toServer(bytes: Buffer): void;
  toClient(bytes: Buffer): void;
  operation(heading: OperationHeading): Operation;
  /** False if no fault is in force. A protocol may then stream a request that it would otherwise collect first. */
  readonly mayIntervene: boolean;
  /** Ask this before forwarding the bytes that would make the service act. For `commit`, give all that it would commit. */
  before(step: CallStep, operations: readonly Operation[]): Intervention | undefined;
  /**
   * Call this when the service has answered with success, after `settle` and before forwarding the part of the answer
   * that tells the client so. A fault may then discard or delay all that is passed to `toClient`.
   */
  after(step: CallStep, operations: readonly Operation[]): void;
  /**
   * Call this once for each operation that was forwarded or answered with an injected error, when its fate is known. Give
   * all operations of one commit in one call. A read is `committed` as soon as it has been answered.
   */
  settle(operations: readonly Operation[], ending: Ending): void;
  /**
   * Says that writes on this connection may go unseen. The reason completes the sentence "EventSim could not read it,
   * because …", and must not quote the traffic.
   */
  unreadable(reason: string): void;
}

/** Reads one direction. If `forwardNext` throws, the connection is closed, and the error's message is reported. */
export type Reader = Pick<Forwarder, 'buffer' | 'forwardNext'>;

/** Follows the requests and replies of one connection. */
export interface Conversation {
  toServer: Reader;
  toClient: Reader;
  /**
   * Whether a request that may make a write durable has been forwarded and not yet answered. If the client goes, the link
   * to the service is kept for a moment while this holds, so that the outcome is known.
   */
  readonly awaitsOutcome: boolean;
  /** Nothing more will be read. Settle what is left: as `unknown` if its commit was forwarded, or else as `rolledBack`. */
  end(): void;
}

/** The outcome of connecting to the service. Bytes that were read too early are put back with `unshift`. */
export interface Opening {
  server: Socket;
  /** Without this, the bytes pass unread. */
  follow?: (link: Link) => Conversation;
}

export interface OpeningContext {
  address: DependencyAddress;
  /** Aborted when the connection ends. Every socket that was opened with it is then destroyed. */
  signal: AbortSignal;
  unreadable: Link['unreadable'];
}

/**
 * Connects to the service for a client that has just connected, and agrees on encryption with both. It resolves with
 * undefined if the client left without wanting anything. If it rejects, the message is reported and must quote no data.
 */
export type Opener = (client: Socket, context: OpeningContext) => Promise<Opening | undefined>;

/** Makes the opener of one listener. What it learns from one connection, such as that the client needs TLS, it may keep. */
export type Protocol = () => Opener;
