import type { DependencyPlan } from '../../../base/addresses.js';
import { nowMs } from '../../../base/clock.js';
import { hasTables } from '../../../base/targets.js';
import { type Call, observationOfCall } from '../../../schemas/call.js';
import { messageId } from '../../../schemas/origin.js';
import type { Client } from '../clients/client.js';
import type { Ending } from './protocol.js';
import { digestOf, digestOfValues, type SearchedOperation, type SearchedRow } from './searched-operation.js';

const maxNameLength = 200;

/** Neither what it writes to nor all of its values are known. */
const isBlindWrite = ({ kind, heading, isPartlyUnread }: SearchedOperation): boolean =>
  isPartlyUnread && (kind === 'function' || (kind !== 'read' && heading.target === ''));

/** Records the calls of one instance to one dependency, as each one's fate becomes known. */
export class CallRecorder {
  readonly #dependency: DependencyPlan;
  /** The instance's present incarnation. */
  readonly #current: () => Client | undefined;

  constructor(dependency: DependencyPlan, current: () => Client | undefined) {
    this.#dependency = dependency;
    this.#current = current;
  }

  record(client: Client, operations: readonly SearchedOperation[], ending: Ending): void {
    const [commit, endMs] = [client.reporter.batcher.next, nowMs()];
    for (const operation of operations) {
      if (isBlindWrite(operation) && ending !== 'failed' && ending !== 'rolledBack')
        client.noteOnce({
          kind: 'unreadable',
          peer: this.#dependency.name,
          detail: 'the text of a request could not be read',
        });
      // An insert that found its row there already still shows where events are stored.
      if (ending === 'committed' && (operation.changedRows !== 0 || operation.kind === 'insert'))
        this.#log(client, operation, endMs);
      if (!this.#isWorthRecording(operation, ending)) continue;
      const { rows, matches, isPartlyUnread } = operation;
      // A row with no keys stands for values that went unread, and for a write that has none, such as a TRUNCATE.
      const isUnread = matches.length > 0 && (isPartlyUnread || rows.length === 0);
      for (const target of this.#targetsOf(operation)) {
        const recordRow = (row: SearchedRow): void =>
          this.#recordRow(client, operation, row, { target, commit, endMs }, ending);
        rows.forEach(recordRow);
        if (isUnread) recordRow({ keys: new Map(), digest: 0 });
      }
    }
  }

  #log({ traffic, component }: Client, { loggedRows, kind, heading }: SearchedOperation, atMs: number): void {
    for (const fields of loggedRows ?? [])
      traffic?.add({
        atMs,
        component,
        dependency: this.#dependency.name,
        kind,
        target: heading.target,
        fields,
      });
  }

  /** A database may be polled for ever, so a read shows only if it failed. Every HTTP call shows. */
  #isWorthRecording({ kind, rows, matches }: SearchedOperation, ending: Ending): boolean {
    if (kind !== 'read') return rows.length > 0 || matches.length > 0;
    return (
      rows.some(({ keys }) => keys.size > 0) &&
      (ending === 'failed' || this.#dependency.address.protocol === 'http')
    );
  }

  /** A Redis key or a path may hold any of the user's data, so the scenario's pattern is recorded in its place. */
  #targetsOf({ heading, matches }: SearchedOperation): string[] {
    if (hasTables(this.#dependency.address.protocol)) return [heading.target.slice(0, maxNameLength)];
    return matches.length > 0 ? [...new Set(matches.map(({ pattern }) => pattern))] : [''];
  }

  #recordRow(
    client: Client,
    operation: SearchedOperation,
    row: SearchedRow,
    place: Pick<Call, 'target' | 'commit' | 'endMs'>,
    ending: Ending,
  ): void {
    const { kind, verb, shape, idempotencyKey } = operation.heading;
    // An UPDATE has its values for an idempotency key.
    const digestOfKey = hasTables(this.#dependency.address.protocol) ? digestOfValues : digestOf;
    const call = {
      ...place,
      component: client.component,
      dependency: this.#dependency.name,
      kind,
      verb,
      changedRows: operation.changedRows,
      startMs: operation.startMs,
      shape: digestOf(shape),
      digest: idempotencyKey === undefined ? row.digest : digestOfKey(idempotencyKey),
      isIdempotent: idempotencyKey !== undefined,
    };
    const add = (to: Client, subject: number, column: string, keys: string[]): void => {
      const outcome = operation.outcomeOf(ending, keys.length);
      if (row.output) to.outputs?.add(messageId(to.reporter.identity.incarnation, subject), row.output);
      to.reporter.batcher.add(
        observationOfCall({ ...call, column: column.slice(0, maxNameLength), keys, outcome }, subject),
      );
    };
    const first = client.reporter.batcher.next;
    for (const [column, keys] of row.keys) add(client, first, column, [...keys]);
    if (row.keys.size > 0) return;
    add(client, first, '', []);
    if (!row.fields || (kind !== 'insert' && kind !== 'upsert')) return;
    // The call is then recorded once more, with its key. The reader pairs the two by their digest and their time.
    for (const match of operation.matches) {
      match.awaitKey(row.fields, (column, key) => {
        const to = this.#current();
        if (to) add(to, to.reporter.batcher.next, column, [key]);
      });
    }
  }
}
