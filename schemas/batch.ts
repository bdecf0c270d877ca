import { encodeBatch } from './batch-writer.js';
import { decode } from './codec.js';
import type { ObservationBatch } from './generated.js';
import { type BatchHeader, extendedKinds, type Kind, type Observation } from './observation.js';

const extended: ReadonlySet<string> = new Set(extendedKinds);
const isExtended = (kind: string): kind is (typeof extendedKinds)[number] => extended.has(kind);

/** Turns observations into the columns of a batch. */
export const packBatch = (header: BatchHeader, rows: readonly Observation[]): ObservationBatch =>
  decode('ObservationBatch', encodeBatch(header, rows));

function cell<Value>(column: readonly Value[], index: number): Value {
  const value = column[index];
  if (value === undefined) throw new Error('the columns of a batch do not fit together');
  return value;
}

const none: readonly never[] = [];

/**
 * `keys` and `parents` hold the lists of all rows, one after another. The function returned takes the next `count`
 * entries.
 */
function slicer<Value>(column: readonly Value[]): (count: number) => readonly Value[] {
  let taken = 0;
  return (count) => {
    if (count < 0 || taken + count > column.length)
      throw new Error('the lists of a batch do not fit together');
    return count === 0 ? none : column.slice(taken, (taken += count));
  };
}

/**
 * Turns the columns of a batch back into observations. Throws if the columns don't fit together, which Avro can't
 * check.
 */
export function unpackBatch(batch: ObservationBatch): Observation[] {
  if (batch.first < 0 || !Number.isFinite(batch.baseMs + (batch.sentAtMs ?? 0))) {
    throw new Error('a batch has an impossible number or time');
  }
  const text = (column: readonly number[], index: number): string => cell(batch.strings, cell(column, index));
  const takeKeys = slicer(batch.keys.map((index) => cell(batch.strings, index)));
  const takeParents = slicer(batch.parents);
  const kindAt = (index: number): Kind => {
    const name = text(batch.group, index);
    return isExtended(name) ? name : 'queueDeclared';
  };
  return batch.kind.map((kind, index) => ({
    kind: kind === 'queueDeclared' ? kindAt(index) : kind,
    timeMs: batch.baseMs + cell(batch.offsetUs, index) / 1000,
    subject: batch.first + index - cell(batch.distance, index),
    ageUs: cell(batch.ageUs, index),
    component: text(batch.component, index),
    queue: text(batch.queue, index),
    exchange: text(batch.exchange, index),
    routingKey: text(batch.routingKey, index),
    peer: text(batch.peer, index),
    originIncarnation: text(batch.originIncarnation, index),
    originNumber: cell(batch.originNumber, index),
    flags: cell(batch.flags, index),
    matches: cell(batch.matches, index),
    undecided: cell(batch.undecided, index),
    fault: text(batch.fault, index),
    detail: text(batch.detail, index),
    digest: cell(batch.digest, index),
    group: text(batch.group, index),
    keys: takeKeys(cell(batch.keyCount, index)),
    parents: kind === 'received' ? none : takeParents(cell(batch.parentCount, index)),
    bytes: kind === 'received' ? takeParents(cell(batch.parentCount, index))[0] : undefined,
  }));
}
