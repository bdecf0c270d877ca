import { type Observation, observation } from './observation.js';

/**
 * What an operation on a dependency does to its target, and so what it means if the operation is repeated.
 *
 * - `insert` adds to it each time: an INSERT, a COPY, an RPUSH, an INCR, a POST.
 * - `upsert` leaves it in the same state however often it runs: a SET, a PUT, an INSERT that overwrites on a conflict.
 * - `update` changes it in a way that may or may not add up when it is repeated.
 * - `function` runs code in the service, such as a stored procedure or a script, which may write anywhere or nowhere.
 */
export type OperationKind = 'read' | 'insert' | 'upsert' | 'update' | 'delete' | 'function';

/**
 * What became of an operation.
 *
 * - `committed`: it took effect and is durable. For a read, it was answered.
 * - `unchanged`: it succeeded and changed nothing, as an ON CONFLICT DO NOTHING may.
 * - `partly`: it was committed and changed some of its rows, and the answer does not say which.
 * - `rolledBack`: it succeeded, and its transaction or savepoint was undone.
 * - `failed`: the service, or a fault in its place, answered with an error, and nothing took effect.
 * - `unknown`: it may have taken effect, as when the link to the service broke during the commit.
 */
export type CallOutcome = 'committed' | 'unchanged' | 'partly' | 'rolledBack' | 'failed' | 'unknown';

/** One row of one operation on a dependency, as the proxy saw it end. It holds keys and names, and no other value. */
export interface Call {
  component: string;
  dependency: string;
  kind: OperationKind;
  /** The protocol's own word for it, such as INSERT, HSET or POST. */
  verb: string;
  /** The table or function. For Redis and HTTP, the scenario's pattern that it matches, or empty if it matches none. */
  target: string;
  /** Where in the row the keys were found, such as `order_id` or `payload.orderId`. */
  column: string;
  /** Empty for a write that carried no key. Such a write is recorded only if the scenario reads its target. */
  keys: readonly string[];
  outcome: CallOutcome;
  /** How many rows the whole statement changed, if the service said. */
  changedRows: number | undefined;
  /** When the request passed the proxy, and when its outcome was known. */
  startMs: number;
  endMs: number;
  /** Calls that one commit made durable have the same number within their incarnation. */
  commit: number;
  /** A hash of the statement without its values. */
  shape: number;
  /** A salted hash of the row's values, without times and random ids, or, if `isIdempotent`, of its idempotency key. */
  digest: number;
  /** The same request with the same digest has no further effect. */
  isIdempotent: boolean;
}

/**
 * A call travels as an observation of the kind `called`, whose columns it borrows as follows. A row with keys in several
 * columns makes an observation for each, and `subject` is the number of the first.
 */
export const observationOfCall = (call: Call, subject: number): Observation =>
  observation({
    kind: 'called',
    subject,
    timeMs: call.endMs,
    ageUs: Math.round((call.endMs - call.startMs) * 1000),
    component: call.component,
    peer: call.dependency,
    exchange: call.target,
    routingKey: call.column,
    keys: call.keys,
    detail: [call.kind, call.verb, call.outcome].join(' '),
    originNumber: call.commit,
    parents: call.changedRows === undefined ? [] : [call.changedRows],
    matches: call.shape,
    digest: call.digest,
    undecided: Number(call.isIdempotent),
  });

export function callIn(row: Observation): Call {
  const [kind, verb = '', outcome] = row.detail.split(' ');
  return {
    component: row.component,
    dependency: row.peer,
    kind: kind as OperationKind,
    verb,
    target: row.exchange,
    column: row.routingKey,
    keys: row.keys,
    outcome: outcome as CallOutcome,
    startMs: row.timeMs - row.ageUs / 1000,
    endMs: row.timeMs,
    changedRows: row.parents[0],
    commit: row.originNumber,
    shape: row.matches,
    digest: row.digest,
    isIdempotent: row.undecided === 1,
  };
}
